"""What each released format stored opens whole, and still works. The keys in these dumps open nothing else."""

import base64
import json
import zlib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from moto import mock_aws

from skillyard_core.aws.tables import FORMAT
from tests.api.yard import Yard, ok, refusal
from tests.stored.record import BUCKET, FILES, RULES


@pytest.fixture(params=range(1, FORMAT + 1))
def recorded(request):
    return json.loads(Path(__file__).with_name(f"format-{request.param}.json").read_text())


@pytest.fixture
def yard(recorded, tmp_path):
    """Today's code on the old data, at the time of its recording."""
    with mock_aws():
        yard = Yard(tmp_path, FILES | {"skills/echo/handler.py": "def execute(ctx): return 2\n"})
        dynamodb, s3 = yard.cloud.client("dynamodb"), yard.cloud.client("s3")
        for table in recorded["tables"]:
            dynamodb.delete_table(TableName=table)
        for each in s3.list_objects_v2(Bucket=BUCKET)["Contents"]:
            s3.delete_object(Bucket=BUCKET, Key=each["Key"])
        yard.cloud.create_stores()
        for table, items in recorded["tables"].items():
            for item in items:
                dynamodb.put_item(TableName=table, Item=item)
        for key, content in recorded["bucket"].items():
            s3.put_object(Bucket=BUCKET, Key=key, Body=zlib.decompress(base64.b64decode(content)))
        yard.clock.ahead = datetime.fromisoformat(recorded["at"]) - datetime.now(UTC)
        yard.platform = yard.cold_start()
        yard.admin, yard.agent = (yard.client(recorded["keys"][name]) for name in ("admin", "agent"))
        yield yard


def as_known(now, then):
    """`now`, without the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_known(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_known, now, then))
    return now


def test_it_reads_as_it_did(yard, recorded):
    for path, then in recorded["answers"].items():
        assert as_known(ok(yard.admin.get(f"/v1/{path}")), then) == then, path
    assert yard.run({"id": recorded["large"]})["result"]["data"] == "\N{SEEDLING}" * 90_000
    assert yard.call("greet")["result"]["data"]["text"] == "Say hello."
    assert (
        yard.call("load_skill", {"name": "guide", "file": "map.txt"})["result"]["data"]["instructions"]
        == "North is up.\n"
    )
    assert yard.call("search_skills", {"query": "lost"})["result"]["data"]["results"][0]["name"] == "guide"


def test_after_an_upgrade_its_keys_switches_and_waiting_approvals_work(yard, recorded):
    yard.deploy()
    ana, her_agent = (yard.client(recorded["keys"][name]) for name in ("ana", "ana's agent"))
    yard.call("echo", {"text": "once"}, headers={"Idempotency-Key": "once"})
    assert (yard.invocations, refusal(yard.post("board"))) == ([], (409, "skill_disabled"))
    assert "One." in ok(her_agent.get("/v1/prompt"))["text"]

    call, publish = ({"id": recorded["waiting"][name]} for name in ("call", "publish"))
    ok(yard.decide(call)), ok(yard.decide(publish, client=ana))
    yard.clock.advance(120)
    yard.sweep()

    assert yard.run(call)["result"]["data"] == {"text": "waits"}
    assert "Two." in ok(her_agent.get("/v1/prompt"))["text"]


@pytest.mark.parametrize("recorded", range(2, FORMAT + 1), indirect=True)
def test_after_an_upgrade_its_votes_and_budgets_count(yard, recorded):
    yard.deploy(RULES)
    run = {"id": recorded["waiting"]["quorum"]}
    ok(yard.decide(run, client=yard.client(recorded["keys"]["finn"])))
    yard.clock.advance(120)
    yard.sweep()
    assert yard.run(run)["result"]["data"] == {"text": "two people, corrected"}
    assert [limit["used"] for limit in ok(yard.admin.get("/v1/limits"))["items"]] == [1]
