"""Each limit of a request or result works just under it and refuses just past it."""

import json

import pytest

from tests.api.yard import code_skill, refusal

MIB = 1024 * 1024
ROOM = 200_000 - len('{"success":true,"data":""}')
RUNS = "/v1/skills/echo/runs"


def test_a_body_takes_one_mib(yard):
    frame = '{"input": {"text": "%s"}}'
    text = "x" * (MIB - len(frame) + 2)
    run = yard.agent.post(RUNS, content=frame % text).json()
    assert yard.run(run)["input"] == yard.invocations[0]["input"] == {"text": text}
    yard.cloud.requests.clear()
    assert refusal(yard.agent.post(RUNS, content=frame % (text + "x"))) == (413, "too_large")
    assert yard.cloud.requests == []


@pytest.mark.parametrize(("depth", "status"), [(64, 200), (65, 400), (100_000, 400)])
def test_json_is_nested_64_deep(yard, depth, status):
    yard.deploy(code_skill("echo", inputs={"text": "object"}))
    body = '{"input":{"text":' + '{"a":' * (depth - 2) + "1" + "}" * depth
    assert yard.agent.post(RUNS, content=body).status_code == status


@pytest.mark.parametrize(("length", "truncated"), [(ROOM, None), (ROOM + 1, True)])
def test_a_result_takes_200_000_characters(yard, length, truncated):
    yard.behaviours["echo"] = lambda _: {"success": True, "data": "é" * length}
    result = yard.run(yard.call("echo"))["result"]
    assert result.get("truncated") is truncated
    assert result["data"].startswith('"éé') if truncated else result["data"] == "é" * length


def test_a_wait_takes_25_seconds(yard):
    run = yard.call("pay")
    yard.cloud.hooks.append(lambda service, operation, request, send: (yard.clock.advance(1), send())[1])
    began = yard.clock.now()
    assert yard.agent.get(f"/v1/runs/{run['id']}?wait=25").json()["status"] == "pending_approval"
    assert 25 <= (yard.clock.now() - began).total_seconds() < 30
    assert refusal(yard.agent.get(f"/v1/runs/{run['id']}?wait=25.1")) == (422, "invalid_input")


def test_an_idempotency_key_takes_255_characters(yard):
    replies = [yard.post("echo", headers={"Idempotency-Key": "k" * length}) for length in (255, 256)]
    assert [reply.status_code for reply in replies] == [200, 400]


def test_a_body_as_tools_really_send_it_is_read(yard):
    body = json.dumps({"input": {"text": "é"}}, ensure_ascii=False)
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # curl -d
    for content in (body.encode(), body.encode("utf-8-sig"), f"{body}\r\n".encode()):
        assert yard.agent.post(RUNS, content=content, headers=form).json()["result"]["data"] == {"text": "é"}
    assert yard.agent.post(RUNS).status_code == 200


def test_what_json_cannot_hold_is_refused(yard):
    for value in (b"NaN", b"1e999", b'"\\ud800"', b'"\xe9"', b"9" * 5_000, b"{"):
        assert refusal(yard.agent.post(RUNS, content=b'{"input": {"text": %b}}' % value)) == (400, "invalid_json")
    for body in ([], {"input": []}, {"text": "outside its input"}):
        assert refusal(yard.agent.post(RUNS, json=body)) == (422, "invalid_input")


def test_an_unknown_route_or_method_is_a_problem_too(yard):
    assert refusal(yard.agent.get("/v2/skills")) == (404, "route_not_found")
    reply = yard.agent.get(RUNS)
    assert (refusal(reply), reply.headers["allow"]) == ((405, "method_not_allowed"), "POST")
