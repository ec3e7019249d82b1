"""The vault, and the skills that wait for it."""

from skillyard_functions.registrar.handler import act
from tests.api.yard import code_skill, ok, refusal

NEEDY = code_skill("needy", secrets=["api_token"], install={"requires_secrets": ["api_token"]})


def test_a_skill_is_held_until_its_required_secrets_exist(yard):
    yard.deploy(NEEDY)
    assert ok(yard.admin.get("/v1/skills/needy"))["state"] == "needs_secrets"
    for reply in (yard.post("needy"), yard.admin.post("/v1/skills/needy/enable")):
        assert (refusal(reply), "api_token" in reply.json()["detail"]) == ((409, "needs_secrets"), True)
    ok(yard.admin.put("/v1/secrets/API_TOKEN", json={"value": "hunter2"}))
    assert yard.call("needy")["status"] == "succeeded"
    secrets = ok(yard.admin.get("/v1/secrets"))["items"]
    assert secrets == [{"key": "api_token", "present": True, "used_by": ["needy"]}]
    assert "hunter2" not in yard.admin.get("/v1/audit").text


def test_a_secret_that_awaits_deletion_is_missing_and_can_be_set_again(yard):
    yard.deploy(NEEDY)
    ok(yard.admin.put("/v1/secrets/api_token", json={"value": "old"}))
    ok(yard.admin.delete("/v1/secrets/api_token"))
    assert yard.post("needy").status_code == 409
    assert act({"action": "seed", "values": {"api_token": "new"}}, yard.platform) == {"seeded": ["api_token"]}
    assert act({"action": "seed", "values": {"api_token": "newer"}}, yard.platform) == {"seeded": []}
    stored = yard.cloud.client("secretsmanager").get_secret_value(
        SecretId="skillyard/skillyard/default/skills/api_token"
    )
    assert (stored["SecretString"], yard.post("needy").status_code) == ("new", 200)


def test_a_secret_put_into_the_vault_by_hand_counts(yard):
    yard.deploy(NEEDY)
    yard.cloud.client("secretsmanager").create_secret(
        Name="skillyard/skillyard/default/skills/api_token", SecretString="x"
    )
    assert yard.call("needy")["status"] == "succeeded"
