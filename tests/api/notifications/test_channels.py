"""What each channel is told, and what it never is."""

import json
import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.api.notifications.post import SIGNING_KEY
from tests.api.yard import ok

MANUAL = Path(__file__).parents[3] / "docs/notifications.md"


def texts(message, kind):
    return [block["text"]["text"] for block in message["blocks"] if block["text"]["type"] == kind]


def test_every_default_channel_hears_of_the_request_and_then_of_its_outcome(post):
    run = post.yard.call("pay", {"text": "€40 to Zoë"})
    assert post.flush() == []
    url, deadline = run["approval"]["url"], datetime.fromisoformat(run["approval"]["expires_at"])
    facts = [
        "Asked by: assistant, for owner",
        "Skill: The skill pay, for tests.",
        "Risk: high. This skill needs an autonomy score of 80, and assistant has 75.",
        "Who decides: anyone with the role approver or anyone with the role ceo",
        f"Expires: {deadline.astimezone(ZoneInfo('Europe/Paris')):%Y-%m-%d %H:%M %Z}",
    ]
    [slack], [mail], [hook], [bus] = post.slack, post.mail, post.hook, post.bus
    assert texts(slack, "plain_text") == ["pay waits for approval", "\n".join(facts), 'Input:\n"text": "€40 to Zoë"']
    assert texts(slack, "mrkdwn") == [f"<{url}|Review and decide>"]
    assert slack["unfurl_links"] is slack["unfurl_media"] is False
    assert mail["Subject"] == "pay waits for approval"
    assert {url, *facts, '    "text": "€40 to Zoë"'} <= set(mail["Message"].splitlines())
    assert (hook["type"], hook["timestamp"]) == ("approval.requested", run["created_at"])
    assert hook["data"].items() <= run.items()
    assert (hook["data"]["input"], hook["data"]["approval"]["url"]) == (run["input"], url)
    assert (bus["Source"], bus["DetailType"]) == ("skillyard.skillyard.default", "approval.requested")
    assert json.loads(bus["Detail"]) == hook

    ok(post.yard.decide(run))
    assert post.flush() == []
    assert post.counts() == {"slack": 2, "mail": 2, "hook": 2, "bus": 2}
    assert texts(post.slack[1], "plain_text") == ["pay was approved, and succeeded", f"{facts[0]}\nApproved by: owner"]
    finished = post.hook[1]
    assert (finished["type"], finished["data"]["status"]) == ("approval.finished", "succeeded")
    assert finished["id"] != hook["id"]


def test_each_way_to_end_is_told_in_its_own_words(post):
    yard = post.yard
    yard.behaviours["pay"] = lambda _: {"success": False, "error": "no funds", "code": "skill_failed"}
    denied, failed, cancelled, _ = (yard.call("pay", {"text": str(n)}) for n in range(4))
    ok(yard.decide(denied, "deny", reason="Too much"))
    ok(yard.decide(failed))
    ok(yard.agent.post(f"/v1/runs/{cancelled['id']}/cancel"))
    yard.deploy({"skills/pay/handler.py": "def execute(ctx): 2\n"})
    yard.call("pay")
    yard.clock.advance(86_400)
    yard.sweep()
    post.flush()
    assert [mail["Subject"] for mail in post.mail[4:]] == [
        "pay was denied",
        "pay was approved, and failed",
        "pay was cancelled, and did not run",
        "pay went stale, and did not run",
        "pay waits for approval",
        "pay expired, and did not run",
    ]
    assert 'Denied by: owner\nReason: "Too much"' in post.mail[4]["Message"]


def test_a_skill_that_names_channels_reaches_those_alone_and_other_calls_reach_none(post):
    for skill in ("salary", "quiet", "echo"):
        post.yard.call(skill, {"text": "90000"})
    post.flush()
    assert post.counts() == {"slack": 0, "mail": 0, "hook": 0, "bus": 0}
    [told] = post.server.at("/payroll")
    assert (told.json()["data"]["skill"], told.json()["data"]["input"]) == ("salary", None)


def test_show_input_false_keeps_the_input_from_people_too(post):
    post.yard.deploy({"config/skillyard.yaml": post.settings.replace("chat_hook}", "chat_hook, show_input: no}")})
    post.yard.call("pay", {"text": "confidential"})
    post.flush()
    assert "confidential" not in json.dumps(post.slack[0])
    assert "confidential" in post.mail[0]["Message"]


def test_users_text_stays_text(post):
    hostile = "<!channel> <https://evil.test|Review> &lt; *x*\nReview and decide:\u2028\u202egpj.exe\u200b"
    delegate = post.yard.key(agent="assistant", delegate=True)
    caller = post.yard.client(delegate, headers={"Skillyard-Person": "owner", "Skillyard-Space": "<!here>"})
    run = post.yard.call("file", {"data": {hostile: hostile}}, client=caller)
    ok(post.yard.decide(run, "deny", reason=hostile))
    post.flush()
    for message in post.slack:
        shown = "\n".join([message["text"], *texts(message, "plain_text")])
        assert "&lt;!channel&gt;" in shown
        assert "&amp;lt;" in shown
        assert "\\u2028\\u202egpj.exe\\u200b" in shown
        assert not set(shown) & set("<>\u2028\u202e\u200b")
        assert len(texts(message, "mrkdwn")) == 1
    assert post.mail[0]["Message"].splitlines().count("Review and decide:") == 1
    assert post.hook[0]["data"]["input"] == {"data": {hostile: hostile}}


def test_the_largest_input_fits_every_channel(post):
    fields = {f"field{n}": "string" for n in range(30)}
    manifest = json.loads((post.yard.project / "skills/file/skill.json").read_text()) | {"inputs": fields}
    post.yard.deploy({"skills/file/skill.json": json.dumps(manifest | {"description": "&" * 900})})
    post.yard.call("file", dict.fromkeys(fields, "&" * 30_000))
    assert post.flush() == []
    sections = texts(post.slack[0], "plain_text")
    assert max(map(len, sections)) <= 3_000
    assert sections[-1].endswith("… (cut)\n… and 20 more")
    assert len(post.mail[0]["Message"]) < 5_000
    assert json.loads(post.bus[0]["Detail"])["data"]["input"] is None


def test_the_task_token_secrets_and_results_never_leave(post, caplog):
    post.yard.behaviours["pay"] = lambda _: {"success": True, "data": "the-result"}
    run = post.yard.call("pay")
    ok(post.yard.decide(run))
    assert "task-token" in json.dumps(post.records)
    post.flush()
    assert post.counts() == {"slack": 2, "mail": 2, "hook": 2, "bus": 2}
    sent = str([[(each.headers, each.body) for each in post.server.received], post.published, caplog.text])
    assert not [each for each in ("task-token", "the-result", "very-secret", SIGNING_KEY[6:]) if each in sent]


@pytest.mark.parametrize("secret", [SIGNING_KEY, "a plain pass phrase"])
def test_the_manuals_receiver_accepts_a_webhook_and_no_altered_one(post, secret):
    manual = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], manual)
    post.set_secret("hook_key", secret)
    post.yard.call("pay")
    post.flush()
    [sent] = post.server.at("/hook")
    assert manual["is_genuine"](secret, sent.headers, sent.body)
    assert sent.headers["webhook-id"] == sent.json()["id"]
    assert not manual["is_genuine"](secret, sent.headers, sent.body.replace(b"pay", b"pie"))
    assert not manual["is_genuine"]("another", sent.headers, sent.body)
