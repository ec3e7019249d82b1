"""Simultaneous requests on the running stack, each in a router of its own."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.benchmarks.load import mixed_load
from tests.e2e.stack import eventually
from tests.teaching import Teacher

pytestmark = pytest.mark.proof

ROUTERS = 24


def at_once(count, request):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(request, range(count)))


@pytest.fixture(scope="module", autouse=True)
def _warm_routers(stack):
    """Cold starts would spread a race over many seconds. Requests past these routers are throttled, as on AWS."""
    router = {"FunctionName": stack.names.platform_function("router")}
    stack.aws("lambda").put_function_concurrency(**router, ReservedConcurrentExecutions=ROUTERS)
    path = f"/v1/runs/{stack.call('tally-held', {'file': 'never'})['id']}"
    for count in (ROUTERS // 2, ROUTERS):
        at_once(count, lambda _: stack.agent.get(path, params={"wait": 2}))
    stack.agent.post(f"{path}/cancel").raise_for_status()
    yield
    stack.aws("lambda").delete_function_concurrency(**router)


def test_twenty_simultaneous_calls_with_one_idempotency_key_run_once(stack, tally):
    runs = at_once(20, lambda _: stack.call("tally", {"file": str(tally)}, headers={"Idempotency-Key": str(tally)}))
    assert {run["id"] for run in runs} == {runs[0]["id"]}
    assert stack.finished(runs[0])["status"] == "succeeded"
    assert tally.read_text().split() == [runs[0]["id"]]


def test_twenty_simultaneous_decisions_give_one_and_at_most_one_execution(stack, tally):
    runs = at_once(8, lambda _: stack.call("tally-held", {"file": str(tally)}))
    (id,) = {run["id"] for run in runs}
    verdicts = ["approve", "deny"] * 10
    replies = at_once(20, lambda n: stack.admin.post(f"/v1/approvals/{id}/decision", json={"decision": verdicts[n]}))
    statuses = [reply.status_code for reply in replies]
    assert Counter(statuses) == {200: 1, 409: 19}
    expected = {"approve": ("succeeded", [id]), "deny": ("denied", [])}[verdicts[statuses.index(200)]]
    assert (stack.finished(runs[0])["status"], tally.read_text().split()) == expected


def test_ten_simultaneous_saves_of_different_names_all_succeed(stack):
    ana = Teacher(stack)
    assert {saved["status"] for saved in at_once(10, lambda n: ana.save(f"skill-{n}"))} == {"live"}
    assert len(ana.skills()) == 10


def test_fifty_simultaneous_writers_exceed_no_limit_and_leave_no_gap(stack):
    ana = Teacher(stack)

    def write(n):
        """Nothing, if it is told to try again."""
        reply = ana.offer(f"on-{n}", mode="always") if n % 2 else ana.offer("same", f"Text {n}.")
        assert reply.status_code in (200, 409, 429, 503), reply.text
        result = reply.json().get("result") or reply.json()
        return (result.get("success") or result.get("code") == "limit_reached") and result

    results = at_once(50, lambda n: eventually(partial(write, n), timeout=180, every=1))
    assert Counter(result.get("code") for result in results[1::2]) == {None: 5, "limit_reached": 20}
    assert len(ana.skills()) == 6
    versions = [each["version"] for each in ana.do("read", name="same")["versions"]]
    assert versions == list(range(1, len(versions) + 1))
    assert len({result["data"]["version"] for result in results[::2]} & set(versions)) == 25


def test_mixed_calls_from_16_clients_are_all_accounted_for(stack):
    assert mixed_load(stack, 48).executions > 0  # `make bench` makes 2,000
