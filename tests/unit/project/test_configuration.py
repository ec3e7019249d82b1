"""Agents, settings and env files."""

import pytest

from skillyard_core.deployment.model import Agent, Persona
from skillyard_core.errors import Malformed
from skillyard_core.gate.model import pins
from skillyard_core.secrets.format import secret_values
from skillyard_core.skills.model import SkillRules
from tests.formats.projects import code_skill, load, problem, write

AGENT, SETTINGS = "agents/desk.yaml", "config/skillyard.yaml"
STAGED = """
name: acme
self_email: desk@example.com
approvals: {expires_after_seconds: 600, second_person: true}
stages:
  prod:
    account: 011122223333
    python: 3.12
    self_email: null
    approvals:
      expires_after_seconds: 60
      second_person:
"""


def test_every_key_reaches_the_agent_and_a_runtimes_keys_are_ignored(tmp_path):
    text = """
name: desk
description: no
persona: {display_name: Zoë, title: Receptionist, email_signature: "Zoë\\nFront desk\\n"}
pinned_skills: ["book-*", get_run]
allow_discovery: yes
autonomy: 0
permissions: rooms:write
custom_skills: true
namespace: office
allowed_groups: [Front Desk]
role: specialist
model: {name: any}
system_prompt: Be kind.
memory: {}
schedule: []
"""
    project = load(tmp_path, code_skill() | {AGENT: text})
    expected = Agent(
        name="desk",
        description="no",
        persona=Persona(display_name="Zoë", title="Receptionist", email_signature="Zoë\nFront desk"),
        pinned_skills=("book-*", "get_run"),
        allow_discovery=True,
        autonomy=0,
        permissions=("rooms:write",),
        custom_skills=True,
        namespace="office",
        allowed_groups=("Front Desk",),
    )
    assert (project.problems, project.release.agents) == ((), (expected,))


def test_only_a_project_with_no_agent_file_has_the_agent_that_pins_everything(tmp_path):
    assert [(agent.name, pins(agent, "any")) for agent in load(tmp_path).release.agents] == [("default", True)]
    assert load(tmp_path, {AGENT: "name: ["}).release.agents == ()


@pytest.mark.parametrize(("line", "bound"), [("", None), ("permissions: []", ()), ("permissions:", ())])
def test_an_empty_list_of_permissions_is_still_a_bound(tmp_path, line, bound):
    assert load(tmp_path, {AGENT: f"name: desk\n{line}"}).release.agents[0].permissions == bound


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("pinned_skils: []", "2: warning: pinned_skils: is not a known key, and is ignored; did you mean"),
        ("pinned_skills:\n- book-rom", '3: warning: pinned_skills[0]: "book-rom" matches no skill; did you mean'),
        ("pinned_skills: a, b", "2: error: pinned_skills: must be one name"),
        ("autonomy: 101", "2: error: autonomy: must be a whole number from 0 to 100"),
        ("allow_discovery: maybe", "2: error: allow_discovery: must be true or false"),
        ("name: other", '2: error: "name" is given twice'),
        ("pinned_skills:\n- *", "3: error: is not valid YAML: put quotes around a value that starts with *"),
        ("persona:\n\ttitle: Boss", "3: error: is not valid YAML: indent with spaces"),
        ("description: Use when: asked", "2: error: is not valid YAML: check the indentation, and put quotes"),
        ("autonomy:\xa070\nrole: x", "2: error: is not valid YAML: replace the no-break space"),
        ("```", "2: error: is not valid YAML: remove the Markdown fence"),
        ("description: !!python/name:os.getcwd x", "2: error: is not valid YAML: tags such as"),
        ("description: a\x07", "2: error: is not valid YAML: remove the control character"),
        ("---\nname: other", "3: error: is not valid YAML: a second document"),
    ],
)
def test_a_slip_in_an_agent_is_named_with_its_line(tmp_path, lines, said):
    project = load(tmp_path, code_skill() | {AGENT: f"name: desk\n{lines}\n"})
    assert problem(project).startswith(f"{AGENT}:{said}")


def test_a_no_break_space_is_found_above_where_the_parser_stops(tmp_path):
    project = load(tmp_path, {AGENT: "name:\xa0desk\nautonomy: 70\n"})
    assert problem(project) == f"{AGENT}:1: error: is not valid YAML: replace the no-break space with a plain one"


def test_two_agents_cannot_share_a_name(tmp_path):
    project = load(tmp_path, {AGENT: "name: desk", "agents/other.yml": "name: Desk"})
    assert problem(project).startswith(f'agents/other.yml:1: error: name: "Desk" is taken by {AGENT}')


def test_settings_have_defaults(tmp_path):
    project = load(tmp_path, {SETTINGS: "# nothing yet\n"})
    settings = project.release.settings
    assert (project.problems, settings.name, settings.timezone, settings.autonomy) == ((), "skillyard", "UTC", 75)
    assert (settings.approvals.expires_after_seconds, settings.approvals.second_person) == (86_400, False)


def test_a_stage_merges_objects_and_removes_with_null(tmp_path):
    base, prod = load(tmp_path, {SETTINGS: STAGED}), load(tmp_path, stage="prod")
    assert (base.release.settings.self_email, base.target.account) == ("desk@example.com", None)
    settings = prod.release.settings
    assert (prod.problems, settings.name, settings.self_email) == ((), "acme", None)
    assert (settings.approvals.expires_after_seconds, settings.approvals.second_person) == (60, True)
    assert (prod.target.account, prod.target.python) == ("011122223333", "3.12")
    assert 'has no stage "prd"; list it here, or did you mean "prod"?' in problem(load(tmp_path, stage="prd"))


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("autonomi: 60", 'autonomi: is not a known key; did you mean "autonomy"?'),
        ("timezone: europe/paris", 'did you mean "Europe/Paris"?'),
        ("self_email: nobody", "self_email: must be an address"),
        ("approvals: {expires_after_seconds: 1d}", "approvals.expires_after_seconds: must be a whole number"),
        ("skills: {book-room: {approval: never}}", 'skills.book-room.approval: "never" is not known'),
        ("skills: {book-room: {notify: [ops]}}", '"ops" is not among the notifications'),
        ("notifications: {a: {type: email, to: a@b.c, for: [aprover]}}", 'is not a role; did you mean "approver"?'),
        ("notifications: {a: {type: email, to: a@b.c, for: [self]}}", "is somebody else in each call"),
        ("notifications: {a: {type: email, to: a@b.c, for: []}}", "for: is empty"),
        ("notifications: {a: {type: eventbridge, for: [ceo]}}", "for: is not a known key"),
        ("notifications: {a: {type: slack, bot_token: t, channel: C1}}", "add signing_secret:"),
        ("notifications: {a: {type: slack, bot_token: xoxb-1, signing_secret: s, channel: C1}}", "goes into the vault"),
        (
            "notifications: {a: {type: slack, bot_token: t, signing_secret: s, channel: C1, secret: u}}",
            "incoming webhook",
        ),
        ("notifications: {a: {type: slack, secret: u, api_url: 'https://a.test'}}", "api_url: is not a known key"),
        ("skills: {book-room: {memory_mb: 127}}", "memory_mb: must be a whole number from 128"),
        ("permissions: {a: [{actions: [s3:GetObject]}]}", "is missing; add a line such as resources:"),
        ("permissions: {a: {actions: GetObject, resources: '*'}}", "must be an IAM action"),
        ("permissions: {a: {Effect: Deny, Action: '*', Resource: '*'}}", "must be Allow"),
    ],
)
def test_a_wrong_setting_is_an_error(tmp_path, line, said):
    found = problem(load(tmp_path, code_skill() | {SETTINGS: f"# Settings\n{line}\n"}))
    assert found.startswith(f"{SETTINGS}:2: error: ")
    assert said in found


def test_a_skills_own_entry_wins_over_globs_and_a_later_glob_over_an_earlier(tmp_path):
    text = """
skills:
  book-room: {approvers: [ada]}
  "*": &careful {approval: always, approvers: [ceo], memory_mb: 512}
  book-*: {<<: *careful, approvers: [bo], memory_mb: 1024}
"""
    project = load(tmp_path, code_skill() | {SETTINGS: text})
    assert project.release.skills[0].rules == SkillRules(always_approve=True, approvers=("ada",))
    assert (project.problems, project.code["book-room"].memory_mb) == ((), 1024)


def test_a_permissions_statements_go_to_the_skills_that_declare_it(tmp_path):
    text = """
permissions:
  rooms:read:
    - actions: s3:GetObject
      resources: [arn:aws:s3:::rooms/*]
      conditions: {StringEquals: {aws:ResourceAccount: 011122223333}}
"""
    files = code_skill(permissions=["rooms:read", "label"]) | code_skill("other") | {SETTINGS: text}
    code = load(tmp_path, files).code
    statement = {
        "Effect": "Allow",
        "Action": ["s3:GetObject"],
        "Resource": ["arn:aws:s3:::rooms/*"],
        "Condition": {"StringEquals": {"aws:ResourceAccount": "011122223333"}},
    }
    assert (code["book-room"].statements, code["other"].statements) == ((statement,), ())


@pytest.mark.parametrize(
    ("fields", "line"), [({"secrets": ["OPS_Hook"]}, 9), ({"install": {"requires_secrets": ["ops_hook"]}}, 11)]
)
def test_a_skill_may_not_declare_a_secret_that_the_platform_reads(tmp_path, fields, line):
    settings = "notifications:\n  ops: {type: slack, secret: ops_hook}\n"
    (error,) = load(tmp_path, code_skill(**fields) | {SETTINGS: settings}).errors
    assert (error.file, error.line) == ("skills/book-room/skill.json", line)
    assert "a key of its own" in error.message


def values(root, text, keys, **environ):
    return secret_values(write(root, {".env": text}), keys, env_file=".env", environ=environ)


def test_an_env_file_is_read_as_typed_and_nothing_is_expanded(tmp_path):
    text = "# note\nA=x=y#z # note\nexport B = \"one\ntwo\"\nc='${HOME} é'\nEMPTY=\nUNASKED=1\n"
    assert values(tmp_path, text, ["a", "b", "c", "empty", "unset"]) == {
        "a": "x=y#z",
        "b": "one\ntwo",
        "c": "${HOME} é",
    }


def test_the_environment_wins_over_the_file_unless_it_is_empty(tmp_path):
    assert values(tmp_path, "A=file\nB=file", ["a", "b"], A="set", B="") == {"a": "set", "b": "file"}


def test_every_broken_line_is_named_and_none_repeated(tmp_path):
    with pytest.raises(Malformed) as caught:
        values(tmp_path, "A=1\n\nB: hunter2\nC='hunter2\n", ["a"])
    assert [line.partition(" ")[0] for line in caught.value.message.splitlines()] == [".env:3:", ".env:4:"]
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize("files", [{}, {".env/pyvenv.cfg": ""}], ids=["absent", "a virtual environment"])
def test_an_env_file_is_optional(tmp_path, files):
    assert secret_values(write(tmp_path, files), ["a"], env_file=".env", environ={"A": "1"}) == {"a": "1"}


@pytest.mark.parametrize(
    ("name", "said"),
    [("CEO", 'did you mean "ceo"?'), ("approvers", 'did you mean "approver"?'), ("slack:U1", "names nobody")],
)
def test_an_approver_who_is_nearly_a_role_or_can_be_nobody_is_pointed_out(tmp_path, name, said):
    assert said in problem(load(tmp_path, code_skill() | {SETTINGS: f"skills: {{book-room: {{approvers: '{name}'}}}}"}))


def test_approvers_who_are_no_roles_are_listed_for_the_directory_to_confirm(tmp_path):
    project = load(tmp_path, code_skill() | {SETTINGS: "skills:\n  book-room: {approvers: [ceo, finanse]}"})
    assert project.approvers == {"finanse": f"{SETTINGS}:2"}
