"""The settings' rules, as a stored server applies them to its tools."""

from skillyard_core.kinds.mcp.model import Server
from skillyard_core.skills.model import SkillRules


def test_a_stored_rule_may_hold_a_field_of_a_later_release():
    rules = (("up__*", {"always_approve": True, "approvers": ["ana"], "from_a_later_release": 1}),)
    server = Server(name="up", transport="http", prefix="up__", risk="low", rules=rules)
    assert server.rules_for("up__pay") == SkillRules(always_approve=True, approvers=("ana",))
