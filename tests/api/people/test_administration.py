"""The registry, the vault, people, keys and autonomy, with the record of each change."""

from datetime import timedelta

from skillyard_core.aws.names import RETENTION_VARIABLE
from skillyard_core.bootstrap import Platform
from skillyard_functions.registrar.handler import act
from tests.api.cloud import ENVIRONMENT
from tests.api.yard import code_skill, ok, refusal

NEEDY = code_skill("needy", secrets=["api_token"], install={"requires_secrets": ["api_token"]})


def versions(yard, name):
    return [item["version"] for item in ok(yard.admin.get(f"/v1/skills/{name}/versions"))["items"]]


def test_a_deploy_records_only_changed_skills_and_versions_count_on_after_a_removal(yard):
    second = code_skill("note", "low", version="2.0.0")
    yard.deploy(second)
    assert (versions(yard, "note"), versions(yard, "echo")) == ([2, 1], [1])
    assert ok(yard.agent.get("/v1/skills/note"))["declared_version"] == "2.0.0"
    yard.deploy(dict.fromkeys(second))
    assert yard.post("note").status_code == 404
    yard.deploy(code_skill("note", "low"))  # as a rollback does
    assert (versions(yard, "note"), yard.call("note")["version"]) == ([3, 2, 1], 3)


def test_a_skill_too_large_for_an_item_is_called_like_any_other(yard):
    yard.deploy(code_skill("wide", inputs={f"field_{n}": f"string? ({'long ' * 200})" for n in range(500)}))
    assert yard.call("wide", {"field_499": "x"})["status"] == "succeeded"


def test_disabling_and_a_set_score_survive_a_deploy(yard):
    ok(yard.admin.post("/v1/skills/note/disable"))
    ok(yard.admin.put("/v1/autonomy", json={"score": 85}))
    yard.deploy({**code_skill("note", "low", version="2.0.0"), "config/skillyard.yaml": "autonomy: 10\n"})
    assert ok(yard.admin.get("/v1/skills/note"))["state"] == "disabled"
    assert yard.call("pay")["status"] == "succeeded"
    assert ok(yard.admin.delete("/v1/autonomy"))["score"] == 10


def test_an_agents_own_score_comes_first(yard):
    assert ok(yard.admin.put("/v1/autonomy", json={"score": 90, "agent": "narrow"}))["score"] == 90
    scores = ok(yard.admin.put("/v1/autonomy", json={"score": 20}))["agents"]
    assert {name: own["score"] for name, own in scores.items()} == {"assistant": 20, "narrow": 90}
    for body in ({"score": 101}, {"score": "70"}, {"score": True}, {}, {"score": 1, "agent": "nobody"}):
        assert yard.admin.put("/v1/autonomy", json=body).status_code == 422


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


def test_the_last_admin_stays(yard):
    assert refusal(yard.admin.delete("/v1/people/owner")) == (409, "last_admin")
    for details in ({"roles": ["ceo"]}, {"roles": ["admin"], "disabled": True}):
        assert refusal(yard.admin.put("/v1/people/owner", json=details)) == (409, "last_admin")
    yard.person(roles=["admin"])
    ok(yard.admin.delete("/v1/people/owner"))
    recovered = yard.client(act({"action": "issue_admin"}, yard.platform)["key"])
    assert ok(recovered.get("/v1/me"))["roles"] == ["admin", "approver", "ceo"]
    assert yard.admin.get("/v1/me").status_code == 401


def test_a_persons_keys_do_not_come_back_with_them(yard):
    client = yard.client(yard.key(person=yard.person("ana")))
    yard.person("ana", name="Ana Lima")
    assert client.get("/v1/me").status_code == 200
    yard.person("ana", disabled=True)
    yard.person("ana")
    assert client.get("/v1/me").status_code == 401


def test_an_identity_belongs_to_one_person(yard):
    yard.person("ana", identities=["slack:U1"])
    assert refusal(yard.admin.put("/v1/people/bo", json={"identities": ["slack:U1"]})) == (409, "identity_taken")
    ana = ok(yard.admin.get("/v1/people/ana"))
    ok(yard.admin.put("/v1/people/ana", json=ana | {"identities": []}))
    yard.person("bo", identities=["slack:U1"])


def test_a_key_is_shown_once_stored_as_a_hash_and_expires(yard):
    expires = (yard.clock.now() + timedelta(hours=1)).isoformat()
    key = yard.key(agent="assistant", expires_at=expires)
    stored = [yard.cloud.client("dynamodb").scan(TableName=table) for table in ("catalog", "ledger")]
    assert key[-64:] not in str(stored) + yard.admin.get("/v1/keys").text
    assert yard.client(key[:-1] + ("0" if key[-1] != "0" else "1")).get("/v1/me").status_code == 401
    assert yard.client(key).get("/v1/me").status_code == 200
    yard.clock.advance(3600)
    assert yard.client(key).get("/v1/me").status_code == 401


def test_a_key_that_makes_no_sense_is_refused(yard):
    for grant in (
        {},
        {"person": "nobody"},
        {"agent": "nobody"},
        {"delegate": True, "person": "owner"},
        {"delegate": True, "roles": ["admin"]},
        {"person": "owner", "space": "ops"},
        {"agent": "assistant", "expires_at": "2001-01-01T00:00:00Z"},
        {"agent": "assistant", "expires_at": "9999-12-31T23:59:59-23:00"},
    ):
        assert refusal(yard.admin.post("/v1/keys", json=grant)) == (422, "invalid_input"), grant


def test_every_change_has_its_record(yard):
    yard.person("ana")
    key = ok(yard.admin.post("/v1/keys", json={"person": "ana"}))["id"]
    for path in (f"/v1/keys/{key}", "/v1/people/ana"):
        ok(yard.admin.delete(path))
    ok(yard.admin.post("/v1/skills/note/disable"))
    ok(yard.admin.put("/v1/secrets/token", json={"value": "x"}))
    ok(yard.admin.put("/v1/autonomy", json={"score": 5}))
    records = ok(yard.admin.get("/v1/audit?limit=7"))["items"][::-1]
    assert {record["actor"]["person"] for record in records} == {"owner"}
    assert [(record["action"], record["target"]) for record in records] == [
        ("person.created", "ana"),
        ("key.issued", key),
        ("key.revoked", key),
        ("person.deleted", "ana"),
        ("skill.disabled", "note"),
        ("secret.set", "token"),
        ("autonomy.set", "*"),
    ]


def test_retention_counts_from_a_runs_end(yard):
    def ttl(run):
        tables = yard.platform.stores.tables
        return tables.get(tables.log_address(run["id"])).get("ttl")

    assert ttl(yard.call("echo")) is None
    yard.platform = Platform(ENVIRONMENT | {RETENTION_VARIABLE: "2"}, yard.cloud, yard.clock)
    run = yard.call("pay")
    assert ttl(run) is None
    yard.clock.advance(3600)
    ok(yard.decide(run))
    assert -60 < ttl(run) - (yard.clock.now() + timedelta(days=2)).timestamp() <= 0
