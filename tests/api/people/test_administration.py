"""People and their keys."""

from datetime import timedelta

from skillyard_functions.registrar.handler import act
from tests.api.yard import ok, refusal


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
