"""A call reaches its server at most once, and its run says truly whether it may have run."""

import json

import pytest

from skillyard_core.kinds.mcp.wire import SPARE_SECONDS
from tests.api.yard import ok

TIMED_OUT = json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32001, "message": "Timed out."}}).encode()
MISHAPS = {
    "a 307 to itself": lambda http: http.send(307, location="/mcp/"),
    "a 308 to another path": lambda http: http.send(308, location="/mcp"),
    "a 303": lambda http: http.send(303, location="/done"),
    "a 202": lambda http: http.send(202),
    "a page": lambda http: http.send(200, b"<p>Done</p>", "text/html"),
    "half of its JSON": lambda http: http.send(200, b'{"jsonrpc": "2.0", "result": {'),
    "an event that is not JSON": lambda http: http.send(200, b"data: Done\n\n", "text/event-stream"),
    "no event": lambda http: http.send(200, b"", "text/event-stream"),
    "a 500": lambda http: http.send(500),
    "a gateway's error": lambda http: http.send(504, TIMED_OUT),
    "a closed connection": lambda http: None,
}


@pytest.fixture(scope="module")
def _yard(odd_yard):
    with odd_yard("http") as yard:
        yield yard


@pytest.fixture
def yard(_yard):
    _yard.server.calls.clear()
    _yard.server.on_call, _yard.server.status_of_notices, _yard.bridge.seconds = None, 202, 60
    return _yard


def health(yard):
    server = ok(yard.admin.get("/v1/servers/up"))
    return server["status"], server["reason"]


def test_a_call_goes_straight_to_where_the_handshake_was_redirected(yard):
    assert (yard.call("hinted")["status"], len(yard.server.calls)) == ("succeeded", 1)


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_call_without_a_result_is_sent_once_and_ends_unknown(yard, mishap):
    yard.server.on_call = MISHAPS[mishap]

    run = yard.call("hinted")

    assert (run["status"], run["result"]["code"], len(yard.server.calls)) == ("unknown", "upstream_lost", 1)
    assert run["result"]["error"].endswith("It may have done its work: check before you call it again.")


def test_an_answer_that_is_no_result_ends_unknown(yard):
    run = yard.call("nonsense")

    assert (run["status"], run["result"]["code"]) == ("unknown", "invalid_result")


def test_a_refused_side_message_does_not_mean_that_nothing_ran(yard):
    def ping_then_fail(http):
        http.send_response(200)
        http.send_header("content-type", "text/event-stream")
        http.end_headers()
        http.wfile.write(b'data: {"jsonrpc": "2.0", "id": "p", "method": "ping"}\n\n')
        for _ in range(2):  # the bridge posts one answer at a time, so it has seen the first refusal after the second
            yard.server.noticed.acquire(timeout=30)
            http.wfile.write(b'data: {"jsonrpc": "2.0", "id": "q", "method": "ping"}\n\n')
        http.wfile.write(b"data: " + TIMED_OUT + b"\n\n")

    yard.call("hinted")
    while yard.server.noticed.acquire(blocking=False):
        pass
    yard.server.on_call, yard.server.status_of_notices = ping_then_fail, 401

    assert yard.call("hinted")["result"]["error"] == "Timed out."


def test_only_a_first_round_that_was_refused_says_that_nothing_ran(yard):
    asked = yard.call("cut_question")
    yard.server.on_call = lambda http: http.send(401)
    answer = {"state": asked["input_required"]["state"], "responses": {"q": {"action": "decline"}}}

    first = yard.call("hinted")["result"]["error"]
    second = ok(yard.agent.post(f"/v1/runs/{asked['id']}/input", json=answer))["result"]["error"]

    assert (first.endswith("Nothing ran."), "Nothing ran" in second, "was not sent" in second) == (True, False, True)


def test_a_server_that_hangs_is_unhealthy_until_it_answers_again(yard):
    ok(yard.admin.post("/v1/servers/up/sync"))
    assert health(yard) == ("healthy", None)
    yard.server.on_call, yard.bridge.seconds = lambda http: http.hang(), SPARE_SECONDS + 0.2

    run = yard.call("hinted")

    assert (run["status"], run["result"]["code"]) == ("unknown", "timeout")
    status, reason = health(yard)
    assert (status, reason.endswith("and the call was cancelled.")) == ("unhealthy", True)
    yard.platform.servers.discover_due()
    assert health(yard) == ("healthy", None)
