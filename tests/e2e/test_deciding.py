"""The starter project's refund, told by mail and decided in Slack, under each function's own role."""

import pytest

from tests.e2e.stack import eventually
from tests.loopback import Listener
from tests.slack import REQUEST_PATH, TEAM, Slack, buttons, lines

PEOPLE = {"fay": ["finance"], "finn": ["finance"], "sam": []}


@pytest.fixture
def slack(stack):
    for name, roles in PEOPLE.items():
        id = f"{name}@example.com"
        stack.person(id, roles=roles, emails=[id], identities=[f"slack:{TEAM}:U{name.upper()}"])
    with Slack(stack.ports["slack"]) as double:
        yield double
        for name in PEOPLE:
            stack.person(f"{name}@example.com", disabled=True)


@pytest.fixture
def mail(stack):
    """Gives the mails about a run, by address.

    The emulator drops what is for a mail address. So each deployed subscription gets a twin with the same filter, which
    SNS delivers to a server on loopback.
    """
    sns, twins = stack.aws("sns"), []
    [topic] = [each["TopicArn"] for each in sns.list_topics()["Topics"] if each["TopicArn"].endswith("mail_finance")]
    with Listener() as server:
        for each in sns.list_subscriptions_by_topic(TopicArn=topic)["Subscriptions"]:
            policy = sns.get_subscription_attributes(SubscriptionArn=each["SubscriptionArn"])["Attributes"][
                "FilterPolicy"
            ]
            path = "/" + each["Endpoint"].partition("@")[0]
            sns.subscribe(
                TopicArn=topic, Protocol="http", Endpoint=server.url + path, Attributes={"FilterPolicy": policy}
            )
            [asked] = eventually(lambda path=path: server.at(path))
            twins.append(sns.confirm_subscription(TopicArn=topic, Token=asked.json()["Token"])["SubscriptionArn"])

        def arrived(run):
            boxes = {}
            for each in list(server.received):
                if run["id"] in each.json()["Message"]:
                    boxes.setdefault(each.path[1:], []).append(each.json())
            return boxes

        yield arrived
        for twin in twins:
            sns.unsubscribe(SubscriptionArn=twin)


def test_a_refund_is_mailed_to_those_who_can_decide_and_is_decided_in_slack(stack, slack, mail):
    def send(request):
        return stack.client().post(REQUEST_PATH, **request).status_code

    def showing(line):
        return eventually(lambda: (card := slack.card(run)) and line in lines(card) and card, timeout=90)

    run = stack.call("refund-order", {"order_id": "8842", "amount": 9000})
    card = showing('"amount": 9000')
    assert '"Customer": "Harbour Hotel"' in lines(card)
    assert list(buttons(card)) == ["approve", "deny"]
    assert "Refunds over $5,000 need two people." in "".join(lines(card))
    eventually(lambda: len(mail(run)) >= 3, timeout=90)
    letter = mail(run)["fay"][0]["Message"].splitlines()
    assert {run["approval"]["url"], "Rule large-refund needs 2, from anyone with the role finance"} <= set(letter)

    assert send(slack.click(card, "approve", "UFAY", secret="a guess")) == 401
    assert send(slack.click(card, "approve", "UFAY", at=1_700_000_000)) == 401
    unlinked = slack.click(card, "deny", "UNEW")
    assert send(unlinked) == send(slack.click(card, "approve", "USAM")) == 200
    eventually(lambda: len(slack.whispers) == 2, timeout=90)
    assert "not linked" in dict(slack.whispers)["UNEW"]
    assert "anyone with the role finance" in dict(slack.whispers)["USAM"]

    stack.person(roles=["finance"], identities=[f"slack:{TEAM}:UNEW"])
    mark = len(stack.output)
    assert send(unlinked) == 200  # a replay, which would count if it were new
    stack.wait_for_output("click ignored", after=mark, timeout=90)
    assert stack.admin.get(f"/v1/runs/{run['id']}").json()["approval"]["votes"] == []

    assert send(slack.click(card, "approve", "UFAY")) == 200
    assert send(slack.click(showing("Approved so far by: fay@example.com"), "approve", "UFINN")) == 200
    assert stack.finished(run)["result"]["data"]["refunded"] == 9000
    assert buttons(showing("refund-order was approved, and succeeded")) == {}
    [record] = [each for each in stack.admin.get("/v1/audit").json()["items"] if each["id"] == run["id"]]
    assert record["details"]["decided_with"] == f"slack:{TEAM}:UFINN"

    eventually(lambda: sum(map(len, mail(run).values())) >= 6, timeout=90)
    both = ["refund-order waits for approval", "refund-order was approved, and succeeded"]
    subjects = {name: [each["Subject"] for each in box] for name, box in mail(run).items()}
    assert subjects == {"fay": both, "finn": both, "accounts": both}
