"""A shop's support agent, with the refund policy that the manual shows."""

from tests.api.yard import PROJECT, code_skill

POLICY = """
roles: [finance]
rules:
  - {name: small-refund, skills: [refund], when: "input.amount <= 50", then: allow}
  - {name: refund, skills: [refund], when: "input.amount > 50", then: ask, approvers: [finance], editable: [amount],
     reason: "Refunds over $50 need finance."}
  - {name: large-refund, skills: [refund], when: "input.amount > 5000", then: ask, approvers: [finance], quorum: 2}
  - {name: no-huge-refund, skills: [refund], when: "has(input.amount) && input.amount > 100000", then: deny,
     reason: "Ask the customer to write to accounts."}
  - {name: mail-after-web, skills: [mail], after: {skills: ["fetch*"], within: 1h}, when: "!known(input.to)",
     then: ask, approvers: [self]}
limits:
  - {name: daily-refunds, skills: [refund], sum: input.amount, max: 120, per: day, by: agent, then: ask,
     approvers: [finance]}
"""
SETTINGS = "config/skillyard.yaml"
SHOP = {
    **PROJECT,
    **code_skill("refund", "critical", inputs={"amount": "number?", "text": "string?"}),
    **code_skill("mail", "low", inputs={"to": "string"}),
    **code_skill("fetch"),
    **code_skill("fetch-held", "high"),
    SETTINGS: POLICY,
}


def with_rule(rule):
    return {SETTINGS: POLICY.replace("limits:", f"  - {rule}\nlimits:")}


def with_limit(limit):
    return {SETTINGS: f"{POLICY}  - {limit}\n"}


def staff(yard, id, *roles, **fields):
    """A client with the personal key of a new person."""
    return yard.client(yard.key(person=yard.person(id, roles=list(roles), **fields)))


def needs(run):
    return [(need["rule"], need["missing"]) for need in run["approval"]["needs"]]
