"""Taught skills on the running stack, where the policies have a function of their own."""

from tests.e2e.stack import eventually
from tests.mcp_clients import Wire
from tests.teaching import WHEN, Teacher, data, named


def test_an_approval_applies_only_to_what_its_card_showed(stack):
    ana = Teacher(stack)
    skill, *_ = (ana.save("tone", text, mode="always") for text in ("One.", "Two.", "Three."))
    second = ana.publish(skill, 2)
    assert data(ana.approved(ana.publish(skill, 3)))["live_version"] == 3
    removal = ana.ask("remove", skills=[named(skill)])
    ana.save("tone", "Four.")
    assert [ana.outdated(run) for run in (second, removal)] == [True, True]
    assert ("Three." in ana.prompt(), "Three." in Teacher(stack).prompt()) == (True, False)


def test_the_projects_policies_read_their_secret_and_hear_of_a_change(stack):
    bo, cy = Teacher(stack, space="desk"), Teacher(stack, space="desk")
    run = bo.offer("triage").json()
    assert bo.decide(run).status_code == 403
    data(bo.approved(run, by=cy))
    assert stack.cli("logs", "policies").returncode == 0
    heard = stack.project / "heard.txt"
    assert eventually(lambda: heard.exists() and heard.read_text()) == f"saved triage {bo.id} {cy.id} inventory-77\n"


def test_one_persons_skills_are_invisible_to_another(stack):
    ana, other = Teacher(stack), Teacher(stack, roles=["approver", "ceo"])
    ana.save("walrus", "The walrus sings.", mode="always")
    assert "skills__walrus" in ana.found("walrus")
    # Their runs come first, since those would repeat the name that they ask for below.
    seen = [client.get(path).text for client in (other.agent, other.own) for path in ("/v1/skills", "/v1/runs")]
    seen += [other.prompt(), other.found("walrus"), Wire(other.agent).result("skills/list")]
    assert (other.skills(), other.load("skills__walrus")["success"]) == ({}, False)
    assert "walrus" not in str(seen)


def test_a_runtime_principal_is_no_second_person(stack):
    bo, schedule = Teacher(stack, space="night"), stack.client(stack.key(agent="assistant", space="night"))
    path = f"/v1/approvals/{bo.offer('rota').json()['id']}/decision"
    assert schedule.post(path, json={"decision": "approve"}).status_code == 403
    given = {"name": "nightly", "description": WHEN, "instructions": "Run.", "mode": "always", "scope": "channel"}
    assert bo.decide(stack.call("skills__create", given, client=schedule)).status_code == 403
    assert bo.skills() == {}
