"""A project's own `config/policies.py`, run by the real host."""

import json
import types

import pytest

from skillyard.policies._host import Host
from skillyard_core.deployment.model import POLICIES_FUNCTION
from skillyard_functions.events.handler import act
from tests.api.kinds.taught.stored import everything
from tests.api.yard import ok, refusal
from tests.later import a_release_ahead, with_later_field
from tests.teaching import Teacher, data, named

IMPORTS = "from skillyard.policies import (InMemoryRepository, Scope, Validation, allow, default_approval_request,\n"
IMPORTS += "    default_scopes, default_validate, deny, secret)\n"


@pytest.fixture
def define(yard):
    """Deploys the source, and returns it as a module."""

    def deploy(source, settings="{}"):
        yard.deploy({"config/policies.py": IMPORTS + source, "config/skillyard.yaml": f"custom_skills: {settings}\n"})
        module = types.ModuleType("policies")
        exec(IMPORTS + source, module.__dict__)
        host = Host(lambda: module, yard.release.settings.custom_skills.policies.secrets, lambda key: f"value-of-{key}")
        yard.functions[yard.platform.stores.names.skill_function(POLICIES_FUNCTION)] = host.answer
        return module

    return deploy


COMPANY = """
async def scopes(caller):
    tenant = caller.attributes.get("tenant")
    company = Scope(name="company", key=f"tenant:{tenant}", label="all of us", shared=True, read_only=True,
                    load_prefix="company")
    return [*default_scopes(caller), *([company] if tenant else [])]
"""


def test_a_read_only_scope_is_filled_by_an_admin_and_changed_by_nobody_else(yard, define, ana):
    define(COMPANY)
    dee, path = Teacher(yard, attributes={"tenant": "acme"}), "/v1/scopes/skills/values?key=tenant:acme"
    text = {"description": "Our values.", "instructions": "Be fair.", "mode": "always"}
    assert dee.own.put(path, json=text).status_code == 403
    ok(yard.admin.put(path, json=text))
    assert ("Be fair." in dee.prompt(), "Be fair." in ana.prompt()) == (True, False)
    assert "Be fair." in dee.load("skills__company_values")["data"]["instructions"]
    assert refusal(dee.offer("values", scope="company")) == (403, "read_only_scope")
    assert refusal(yard.admin.put("/v1/scopes/skills/values?key=person:ana", json=text)) == (403, "not_read_only")
    ok(yard.admin.delete(path))
    assert "Be fair." not in dee.prompt()


def test_a_scope_that_the_policy_makes_read_only_later_becomes_the_admins(yard, define, ana):
    source = "def scopes(caller):\n    return [Scope(name='wiki', key='wiki', label='all', read_only={})]\n"
    define(source.format(False))
    ana.save("rumour", scope="wiki")
    assert refusal(yard.admin.delete("/v1/scopes/skills/rumour?key=wiki")) == (403, "not_read_only")
    define(source.format(True))
    ok(yard.admin.delete("/v1/scopes/skills/rumour?key=wiki"))
    assert ana.skills(scope="wiki") == {}


def test_a_secret_that_the_policies_lack_is_listed_as_missing(yard, define):
    define("def on_change(event): ...\n", "{policies: {secrets: [token]}}")
    assert ok(yard.admin.get("/v1/secrets"))["items"] == [{"key": "token", "present": False, "used_by": ["(policies)"]}]


def test_approval_rules_compose_with_the_defaults(yard, define, team):
    define("""
def approval_request(change):
    if change.scope.shared and "admin" not in change.caller.roles:
        return deny("Admins only.")
    return default_approval_request(change)

def approval_response(response):
    return allow() if response.principal.attributes.get("editor") else deny("Editors only.")
""")
    bo, cy = team
    boss, editor = Teacher(yard, space="ops", roles=["admin"]), Teacher(yard, attributes={"editor": True})
    assert bo.offer("triage").json()["detail"] == "Admins only."
    assert bo.save("mine", scope="personal")["status"] == "live"
    run = ok(boss.offer("triage"))
    assert not cy.decide(run).is_success
    assert boss.approved(run, by=editor)["status"] == "succeeded"


def test_a_version_saved_under_older_rules_meets_the_present_ones(define, ana):
    skill, _ = ana.save("tone", "One."), ana.save("tone", "Swear.")
    define("""
def validate(content):
    if "Swear" in content.instructions:
        return Validation(errors=("No swearing.",))
    return Validation() if content.description.startswith("Úsalo") else default_validate(content)
""")
    assert "No swearing." in ana.post("publish", **named(skill), version=2).json()["detail"]
    assert ana.save("tono", description="Úsalo cuando escribas.")["status"] == "live"
    assert ana.offer("tono", "\x00", description="Úsalo cuando escribas.").status_code == 422


@pytest.mark.parametrize("hook", ["scopes", "validate", "approval_request"])
@pytest.mark.parametrize("body", ["raise RuntimeError(secret('token'))", "return None"])
def test_a_policy_that_fails_refuses_the_change_and_tells_no_secret(yard, define, ana, capsys, hook, body):
    define(f"def {hook}(given):\n    {body}\n", "{policies: {secrets: [token]}}")
    reply = ana.offer("tone", "The walrus sings.")
    assert refusal(reply) == (403, "policy_failed")
    assert "value-of-token" not in reply.text + capsys.readouterr().out
    assert "walrus" not in everything(yard)


def test_on_change_hears_who_asked_and_who_approved_and_its_failure_undoes_nothing(yard, define, team):
    module = define("heard = []\ndef on_change(event):\n    heard.append(event)\n    raise OSError\n")
    bo, cy = team
    skill = data(bo.approved(ok(bo.offer("triage", "One.")), by=cy))
    bo.save("triage", "Two.")
    bo.approved(bo.publish(skill, 2), by=cy)
    items = yard.cloud.client("dynamodb").scan(TableName="ledger")["Items"]
    marked = sorted((item for item in items if "on_change" in item), key=lambda item: item["sk"]["S"])
    records = [{"dynamodb": {"NewImage": json.loads(json.dumps(item)), "SequenceNumber": "1"}} for item in marked]
    assert act({"Records": records}, yard.platform) == {"batchItemFailures": []}
    assert [(event.kind, event.actor, event.approved_by) for event in module.heard] == [
        ("saved", "bo", "cy"),
        ("saved", "bo", None),
        ("published", "bo", "cy"),
    ]
    (published,) = module.heard[-1].skills
    assert (published.live_content.instructions, published.content.instructions) == ("One.", "Two.")
    assert bo.skills()["triage"]["live_version"] == 2


def test_a_projects_own_repository_keeps_the_skills(yard, define, ana):
    module = define("repository = InMemoryRepository()\n")
    skill, _ = ana.save("tone", "The walrus sings."), ana.save("tone", "The walrus dances.", mode="always")
    ana.approved(ana.publish(skill, 2))
    assert ("The walrus dances." in ana.prompt(), "walrus" in everything(yard)) == (True, False)
    (scope,) = module.repository.list_scopes()
    ana.approved(ana.ask("remove", skills=[named(skill)]))
    assert (scope.key, module.repository.catalog(scope).heads) == ("person:ana", ())


EVERY_HOOK = """
from skillyard.policies import default_approval_response
repository, heard = InMemoryRepository(), []
scopes, validate, on_change = default_scopes, default_validate, heard.append
approval_request, approval_response = default_approval_request, default_approval_response
"""


def test_the_policies_and_the_platform_may_each_be_a_release_ahead(yard, define, ana):
    module, function = define(EVERY_HOOK), yard.platform.stores.names.skill_function(POLICIES_FUNCTION)
    yard.functions[function] = a_release_ahead(yard.functions[function], but=("attributes",))
    skill, _ = ana.save("tone", "One."), ana.save("tone", "Two.", mode="always")
    assert ana.approved(ana.publish(skill, 2))["status"] == "succeeded"
    assert "Two." in ana.prompt()
    items = yard.cloud.client("dynamodb").scan(TableName="ledger")["Items"]
    for item in (item for item in items if "on_change" in item):
        item["event"] = {"S": json.dumps(with_later_field(json.loads(item["event"]["S"])))}
        act({"Records": [{"dynamodb": {"NewImage": item, "SequenceNumber": "1"}}]}, yard.platform)
    assert sorted(event.kind for event in module.heard) == ["published", "saved", "saved"]
