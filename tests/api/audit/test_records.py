"""The record of each change, and how long the ledger keeps it."""

from datetime import timedelta

from skillyard_core.aws.names import RETENTION_VARIABLE
from skillyard_core.bootstrap import Platform
from tests.api.cloud import ENVIRONMENT
from tests.api.yard import ok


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
