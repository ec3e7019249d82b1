"""Prompt skills, SKILL.md folders and discovery, for an agent that speaks REST."""

from base64 import b64decode

import pytest

from skillyard_core.catalog.search import Index
from tests.api.router.mcp.project import FILES, LOGO
from tests.api.yard import code_skill, ok, refusal
from tests.formats.projects import skill_md

MORE_FILES = {
    **code_skill("file-expenses", description="Hand in receipts.", permissions=["books:write"]),
    **{f"skills/guide-{n:02}/SKILL.md": skill_md(f"guide-{n:02}", "Long words. " * 80) for n in range(20)},
    "agents/assistant.yaml": "name: assistant\npinned_skills: [echo, release]\nallow_discovery: true\n",
    "agents/bounded.yaml": "name: bounded\nallow_discovery: true\npermissions: []\n",
    "agents/reader.yaml": "name: reader\npinned_skills: ['guide-*']\nallow_discovery: true\n",
}


def data(yard, skill, input=None, **options):
    result = yard.call(skill, input, **options)["result"]
    assert result["success"], result
    return result["data"]


def found(yard, query, client=None):
    """The built-in and the route agree."""
    results = data(yard, "search_skills", {"query": query, "limit": 50}, client=client)["results"]
    items = ok((client or yard.agent).get("/v1/skills", params={"q": query}))["items"]
    assert [each["name"] for each in results] == [each["name"] for each in items]
    return [each["name"] for each in results]


def test_a_prompt_skill_gives_its_text_and_its_messages(yard):
    text = "Look up owls with limit 10."

    assert data(yard, "SearchDatabase", {"search_query": "owls"}) == {
        "text": text,
        "messages": [{"role": "system", "content": text}],
    }
    assert refusal(yard.post("SearchDatabase"))[0] == 422


def test_load_skill_gives_instructions_and_then_each_file(yard):
    loaded = data(yard, "load_skill", {"name": "release"})
    logo, note = (data(yard, "load_skill", {"name": "release", "file": file}) for file in loaded["files"])

    assert (loaded["instructions"], loaded["files"]) == ("Tag, then ship.", ["logo.png", "notes/étape 1.md"])
    assert (logo["encoding"], b64decode(logo["instructions"])) == ("base64", LOGO)
    assert note["instructions"] == "Première étape.\n"


@pytest.mark.parametrize(
    ("input", "code"),
    [
        ({"name": "absent"}, "skill_not_found"),
        ({"name": "echo"}, "not_instructions"),
        ({"name": "release", "file": "../guide-00/SKILL.md"}, "file_not_found"),
        ({"file": "logo.png"}, "invalid_input"),
    ],
)
def test_what_cannot_be_loaded_says_why(yard, input, code):
    assert yard.call("load_skill", input)["result"]["code"] == code


def test_the_prompt_lists_pinned_instructions_and_the_others_are_found_by_search(yard):
    text = ok(yard.agent.get("/v1/prompt"))["text"]

    assert ("- release: Use when cutting a release." in text, "guide" in text) == (True, False)
    assert data(yard, "load_skill")["instructions"] == text
    assert found(yard, "guide-07")[0] == data(yard, "load_skill", {"name": "guide-07"})["name"]


def test_a_list_that_is_cut_says_what_is_left_out_and_how_to_find_it(yard):
    text = ok(yard.client(yard.key(agent="reader")).get("/v1/prompt"))["text"]
    five = data(yard, "search_skills", {"query": "guide"})

    assert text.endswith("4 more, from guide-16 to guide-19, are left out for space. Find them with search_skills.")
    assert (len(five["results"]), "higher limit" in five["note"]) == (5, True)


@pytest.mark.parametrize(
    ("query", "name", "kind"),
    [
        ("handing in a receipt", "file-expenses", "code"),
        ("interviewing guests", "Interview_a_guest", "prompt"),
        ("cut releases", "release", "instructions"),
        ("status of an earlier call", "get_run", "builtin"),
    ],
)
def test_search_covers_every_kind(yard, query, name, kind):
    first = data(yard, "search_skills", {"query": query})["results"][0]

    assert (first["name"], first["kind"], "properties" in first["input_schema"]) == (name, kind, True)


def test_search_shows_only_what_its_caller_may_use(yard):
    bounded, clerk = yard.client(yard.key(agent="bounded")), yard.client(yard.key(agent="assistant"))
    narrow = yard.client(yard.key(agent="narrow"))

    assert ("file-expenses" in found(yard, "receipts"), "board" in found(yard, "board")) == (True, True)
    assert found(yard, "receipts", bounded) == found(yard, "board", clerk) == []
    assert ok(narrow.get("/v1/skills", params={"q": "receipts"}))["items"] == []
    assert yard.post("search_skills", {"query": "receipts"}, client=narrow).status_code == 404


def test_call_skill_makes_one_run_under_the_rules_of_its_target(yard):
    prompt = yard.call("call_skill", {"name": "SearchDatabase", "input": {"search_query": "owls", "limit": 3}})
    held = yard.call("call_skill", {"name": "pay"})

    assert (prompt["skill"], prompt["result"]["data"]["text"]) == ("SearchDatabase", "Look up owls with limit 3.")
    assert (held["skill"], held["status"], yard.invocations) == ("pay", "pending_approval", [])


def test_a_cold_router_searches_without_building_the_index(yard, monkeypatch):
    built, build = [], Index.build
    monkeypatch.setattr(Index, "build", lambda skills: built.extend(skills := list(skills)) or build(skills))
    monkeypatch.setattr(yard, "platform", yard.cold_start())

    assert found(yard, "receipts") == ["file-expenses"]
    assert {skill.kind for skill in built} <= {"builtin"}


@pytest.mark.parametrize(
    ("name", "file", "word"),
    [("Interview_a_guest", "prompts/skills.md", "radio"), ("release", "skills/release/notes/étape 1.md", "Première")],
)
def test_a_change_is_a_version_of_that_skill_alone_and_leaves_it_disabled(yard, name, file, word):
    def versions(skill):
        return [each["version"] for each in ok(yard.admin.get(f"/v1/skills/{skill}/versions"))["items"]]

    ok(yard.admin.post(f"/v1/skills/{name}/disable"))
    yard.deploy({file: FILES[file].replace(word, "other")})

    assert (versions(name), versions("SearchDatabase")) == ([2, 1], [1])
    assert yard.call("load_skill", {"name": name})["result"]["code"] == "skill_disabled"
    assert name not in found(yard, name)
    ok(yard.admin.post(f"/v1/skills/{name}/enable"))
    assert found(yard, name)[0] == name
