"""Each channel hears each piece of news once, whatever fails or is repeated."""

import json
from datetime import timedelta

from skillyard_core.notifications.model import Topic
from skillyard_core.notifications.store import ATTEMPTS
from tests.api.cloud import aws_error
from tests.api.notifications.post import SLACK_PATH
from tests.api.yard import ok
from tests.e2e.stack import free_port
from tests.later import with_later_field

ONCE = {"slack": 1, "mail": 1, "hook": 1, "bus": 1}


def down(_):
    return 503, "down"


def errors(caplog):
    return [record.error for record in caplog.records if record.message == "notification not sent"]


def test_a_repeated_stream_record_tells_nobody_twice(post):
    post.yard.call("pay")
    post.flush()
    post.yard.platform = post.yard.cold_start()
    assert post.hand_over(post.records * 2) == []
    assert post.counts() == ONCE


def test_a_failed_channel_is_tried_again_alone(post):
    post.server.answers[SLACK_PATH] = down
    post.yard.call("pay")
    assert post.flush() == []
    post.hand_over(post.records)
    assert post.counts() == ONCE
    del post.server.answers[SLACK_PATH]
    assert (post.retry(), post.retry()) == (1, 0)
    post.hand_over(post.records)
    assert post.counts() == ONCE | {"slack": 2}


def test_one_batch_waits_for_a_dead_channel_only_once(post):
    post.server.answers["/hook"] = down
    runs = [post.yard.call("pay", {"text": str(n)}) for n in range(3)]
    post.flush()
    assert post.counts() == {"slack": 3, "mail": 3, "hook": 1, "bus": 3}
    del post.server.answers["/hook"]
    post.retry()
    assert sorted(each["data"]["id"] for each in post.hook[1:]) == [run["id"] for run in runs]


def test_a_channel_that_stays_down_is_tried_for_an_hour_and_leaves_a_dead_letter(post):
    post.server.answers["/hook"] = down
    run = post.yard.call("pay", {"text": "private"})
    post.flush()
    assert [post.retry() for _ in range(ATTEMPTS + 1)] == [1] * ATTEMPTS + [0]
    assert post.pauses == [5, 10, 20, 40, 80, 160, 320, 640, 900, 900, 900, 900]
    assert post.dead_letters() == [{"run_id": run["id"], "topic": "approval.requested", "channel": "hook"}]


def test_a_request_that_was_decided_meanwhile_does_not_arrive_after_its_outcome(post):
    post.server.answers["/hook"] = down
    run = post.yard.call("pay")
    post.flush()
    ok(post.yard.decide(run, "deny"))
    post.flush()
    post.server.answers.clear()
    post.server.received.clear()
    assert (post.retry(), post.retry()) == (2, 0)
    assert [each["type"] for each in post.hook] == ["approval.finished"]


def test_nothing_is_retried_for_a_channel_that_was_removed(post):
    post.server.answers["/hook"] = down
    post.yard.call("pay")
    post.flush()
    post.yard.deploy({"config/skillyard.yaml": post.settings.replace("  hook:", "  # hook:")})
    assert (post.retry(), post.retry(), len(post.hook)) == (1, 0, 1)


def test_when_the_queue_is_down_the_stream_resumes_at_that_record_and_repeats_no_channel(post):
    def no_queue(service, operation, request, send):
        if operation == "SendMessage":
            raise aws_error("ServiceUnavailable", 503)
        return send()

    post.yard.call("echo")
    first = len(post.records)
    post.yard.call("pay")
    post.server.answers["/hook"] = down
    post.yard.cloud.hooks.append(no_queue)
    assert post.flush() == [post.records[first]["dynamodb"]["SequenceNumber"]]
    post.server.answers.clear()
    assert post.hand_over(post.records[first:]) == []
    assert post.counts() == ONCE | {"hook": 2}


def test_an_event_that_eventbridge_refuses_in_a_successful_reply_is_retried(post):
    def refuse(service, operation, request, send):
        failed = {"FailedEntryCount": 1, "Entries": [{"ErrorCode": "ThrottlingException"}]}
        return failed if operation == "PutEvents" else send()

    post.yard.cloud.hooks.append(refuse)
    post.yard.call("pay")
    post.flush()
    post.yard.cloud.hooks.remove(refuse)
    assert (len(post.bus), post.retry()) == (0, 1)
    assert post.counts() == ONCE


def test_a_redirect_is_not_followed(post, caplog):
    post.server.answers["/hook"] = lambda _: (307, "", {"location": "/elsewhere"})
    post.yard.call("pay")
    post.flush()
    assert (post.server.at("/elsewhere"), errors(caplog)) == ([], ["The webhook answered 307."])


def test_a_bad_secret_is_named_in_the_log_but_not_shown_and_its_mend_needs_no_new_request(post, caplog):
    ok(post.yard.admin.delete("/v1/secrets/chat_hook"))
    post.yard.call("pay")
    post.flush()
    for value in ("xoxb-very-secret", f"http://127.0.0.1:{free_port()}/very-secret", post.server.url + SLACK_PATH):
        post.set_secret("chat_hook", value)
        assert post.retry() == 1
    missing, no_url, unreachable = errors(caplog)
    assert "'chat_hook' is not in the vault" in missing
    assert "must be the https URL" in no_url
    assert "could not reach Slack" in unreachable
    assert "very-secret" not in str([vars(record) for record in caplog.records])
    assert post.counts() == ONCE


def test_removed_items_and_other_items_of_the_ledger_are_no_news(post):
    post.yard.call("pay", headers={"Idempotency-Key": "one"})
    post.yard.person()
    removed = [{"dynamodb": {"SequenceNumber": "1", "OldImage": each["dynamodb"]["NewImage"]}} for each in post.records]
    others = [each for each in post.records if "run" not in each["dynamodb"]["NewImage"]]
    assert len(others) >= 2
    assert post.hand_over(removed + others) == []
    assert not any(post.counts().values())


def test_a_stream_record_and_a_retry_may_hold_fields_of_a_later_release(post):
    run = post.yard.call("pay")
    for record in post.records:
        image = record["dynamodb"]["NewImage"]
        image["later"] = {"S": "1"}
        if "run" in image:
            image["run"] = {"S": json.dumps(with_later_field(json.loads(image["run"]["S"]), but=("input",)))}
    post.server.answers[SLACK_PATH] = down
    assert (post.flush(), post.counts()) == ([], ONCE)

    del post.server.answers[SLACK_PATH]
    delivery = {"run_id": run["id"], "topic": Topic.REQUESTED, "channel": "chat"}
    assert post.hand_over([{"messageId": "1", "body": json.dumps(with_later_field(delivery))}]) == []
    assert post.counts() == ONCE | {"slack": 2}


def test_a_burst_of_approvals_is_mailed_whole_and_within_snss_limit_from_many_instances(post, monkeypatch):
    """Time stands still, and each mail comes from an instance of its own, so all want to send at once."""
    for n in range(30):
        post.yard.call("pay", {"text": str(n)})
    clock, slept, sent_at = post.yard.platform.clock, [], []
    moment = clock.now()
    monkeypatch.setattr(clock, "now", lambda: moment)
    monkeypatch.setattr(clock, "sleep", slept.append)

    def note(service, operation, request, send):
        if operation == "Publish":
            sent_at.append(moment.timestamp() + sum(slept))
        return send()

    post.yard.cloud.hooks.append(note)
    for record in list(post.records):
        slept.clear()
        post.yard.platform = post.yard.cold_start()
        assert post.hand_over([record]) == []
    assert post.counts() == {"slack": 30, "mail": 25, "hook": 30, "bus": 30}
    assert max(sum(start <= at < start + 0.99 for at in sent_at) for start in sent_at) == 5

    moment += timedelta(seconds=5)
    while post.retry():
        pass
    assert len({mail["Message"] for mail in post.mail}) == len(post.mail) == 30


def test_a_turn_to_mail_that_passed_during_a_slow_write_is_not_used(post):
    turns = []

    def slow_at_first(service, operation, request, send):
        if operation == "PutItem" and request["Item"]["pk"] == {"S": "MAIL"}:
            turns.append(int(request["Item"]["sk"]["S"]))
            post.yard.platform.clock.advance(3 if len(turns) == 1 else 0)
        return send()

    post.yard.call("pay")
    post.yard.cloud.hooks.append(slow_at_first)
    post.flush()
    assert post.counts() == ONCE
    assert turns[-1] >= turns[0] + 15


def test_the_stream_gets_past_a_damaged_record(post):
    for text in "abcd":
        post.yard.call("pay", {"text": text})
    first, second, later, _ = (
        record["dynamodb"]["NewImage"]
        for record in post.records
        if record["eventName"] == "INSERT" and "run" in record["dynamodb"]["NewImage"]
    )
    first["run"] = second["input"] = {"S": "{"}
    later["format"] = {"N": "99"}
    assert (post.flush(), len(post.hook)) == ([], 2)
