"""`skillyard custom`, `import` and `export`."""

import hashlib
import json

import pytest

from tests.api.kinds.taught.stored import damage
from tests.teaching import WHEN, Teacher

USER = 'user:["chat","","user","chat:ida",""]'
AT = "2026-03-01T10:00:00.250Z"


def checksum(name, text):
    spelled = f'{{"name":"{name}","description":"{WHEN}","markdown":"{text}"}}'
    return hashlib.sha256(spelled.encode()).hexdigest()


def write_store(root):
    """In eve's layout: `notes` is live at 2 of 3, and the channel's `rota` is a draft."""
    scopes = {USER: ("personal", "notes", 2, ["Un.", "Dé.", "Trois."]), "space:ops": ("channel", "rota", None, ["Me."])}
    documents = {"index.json": {"scopes": {}}}
    for key, (scope, name, live, texts) in scopes.items():
        documents["index.json"]["scopes"][key] = {"name": scope, "label": scope, "path": f"scopes/{scope}"}
        versions = []
        for number, text in enumerate(texts, 1):
            path = f"scopes/{scope}/skills/id-{name}/{number}.json"
            versions.append({"version": number, "key": f"bot/v1/{path}"})
            saved = {"description": WHEN, "markdown": text, "applicationMode": "on-demand", "createdAt": AT}
            documents[path] = saved | {"checksum": checksum(name, text)}
        entry = {"name": name, "liveVersion": live, "applicationMode": "always" if live else "on-demand"}
        entry |= {"createdAt": AT, "updatedAt": AT, "versions": versions}
        documents[f"scopes/{scope}/catalog.json"] = {"skills": {f"id-{name}": entry}}
    for path, document in documents.items():
        (file := root / "bot/v1" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"schemaVersion": 1, **document}))


def contents(root):
    (index,) = root.glob("*/v1/index.json")
    found = {}
    for key, scope in json.loads(index.read_text())["scopes"].items():
        for id, entry in json.loads((index.parent / scope["path"] / "catalog.json").read_text())["skills"].items():
            versions = [json.loads((root / each["key"]).read_text()) for each in entry["versions"]]
            texts = [(each["markdown"], each["checksum"], each["applicationMode"]) for each in versions]
            found[key, id] = (entry["name"], entry["liveVersion"], entry["applicationMode"], texts)
    return found


@pytest.fixture
def store(tmp_path):
    write_store(tmp_path / "store")
    return tmp_path / "store"


def test_a_store_is_imported_once_and_exported_as_it_came(skillyard, yard, store, tmp_path):
    ida = Teacher(yard, "ida", identities=["chat:ida"])
    assert (skillyard("import", "store", "--dry-run").status, ida.skills()) == (0, {})
    added = [[each["versions_added"] for each in skillyard("import", "store", "--json").json["scopes"]] for _ in "12"]
    assert added == [[3, 1], [0, 0]]
    assert "Dé." in ida.prompt()
    assert skillyard("export", "out").status == 0
    assert contents(tmp_path / "out") == contents(store)


def test_a_damaged_skill_of_a_store_is_named_and_holds_up_no_other(skillyard, yard, store):
    file = store / "bot/v1/scopes/personal/skills/id-notes/2.json"
    file.write_text(file.read_text().replace("D\\u00e9", "Altered"))
    outcome = skillyard("import", "store")
    assert (outcome.status, "notes: version 2 does not match its checksum" in outcome.err) == (1, True)
    assert list(Teacher(yard, space="ops").skills()) == ["rota"]


@pytest.mark.parametrize("part", ["HEAD#id-notes", "id-notes#TEXT 000001"])
def test_an_export_reports_a_damaged_skill_and_keeps_its_earlier_copy(skillyard, yard, store, tmp_path, part):
    assert (skillyard("import", "store").status, skillyard("export", "out").status) == (0, 0)
    damage(yard, lambda pk, sk: f"{pk} {sk}".endswith(part))
    outcome = skillyard("export", "out")
    assert (outcome.status, "damaged" in outcome.err) == (1, True)
    assert contents(tmp_path / "out") == contents(store)


def test_an_export_goes_back_to_the_person_whose_skills_it_holds(skillyard, yard, store):
    yard.person("dana"), yard.person("ida", identities=["chat:ida"])
    assert (
        skillyard("import", "store", "--map", "chat:ida=person:dana").status,
        skillyard("export", "out").status,
    ) == (0, 0)
    restored = skillyard("import", "out", "--namespace", "restored", "--json").json["scopes"]
    assert sorted(scope["key"] for scope in restored) == ["person:dana", "space:ops"]


def test_an_imported_scope_keeps_its_owner_and_goes_with_them(skillyard, yard, store):
    yard.person("dana")
    assert skillyard("import", "store").status == 0
    scope = {"key": "notes:dana", "owner": "dana"}
    version = {
        "version": 1,
        "description": WHEN,
        "instructions": "Hi.",
        "checksum": checksum("own", "Hi."),
        "created_at": AT,
    }
    skill = {"scope": scope, "id": "id-own", "name": "own", "created_at": AT, "updated_at": AT, "versions": [version]}
    assert yard.admin.post("/v1/scopes/import", json=skill).status_code == 200
    assert (skillyard("export", "out").status, skillyard("import", "out", "--namespace", "restored").status) == (0, 0)
    path = "/v1/scopes/skills?key=notes:dana&namespace=restored"
    assert len(yard.admin.get(path).json()["items"]) == 1
    yard.admin.delete("/v1/people/dana").raise_for_status()
    assert yard.admin.get(path).json()["items"] == []


def test_nothing_is_imported_for_an_agent_that_cannot_be_taught(skillyard, yard, store):
    assert "narrow cannot be taught" in skillyard("import", "store", "--agent", "narrow").err
    assert skillyard("custom", "scopes", "--json").out.count("key") == 0


def test_a_skill_is_saved_published_and_removed(skillyard, yard):
    for text in ("One.", "Two."):
        assert skillyard("custom", "create", "My Tone", "--description", WHEN, "--instructions", text).status == 0
    run = skillyard("custom", "publish", "my-tone", "2", "--json").json
    assert "+Two." in skillyard("approve", run["id"], typed="y\n").said
    assert skillyard("custom", "set-mode", "my-tone", "always").status == 0
    (listed,) = skillyard("custom", "list", "--json").json["skills"]
    assert (listed["live_version"], listed["mode"]) == (2, "always")
    assert "One." in skillyard("custom", "show", "my-tone", "--version", "1").said
    assert "person:owner" in skillyard("custom", "scopes").said
    yard.decide(skillyard("custom", "remove", "my-tone", "--json").json)
    assert "no skill `my-tone`" in skillyard("custom", "show", "my-tone").refusal


def test_a_skill_md_goes_in_and_out_unchanged_however_it_was_saved(skillyard, yard, tmp_path):
    text = "---\nname: tone\ndescription: 'Use when: writing.'\n---\n\n# Ton\n\nÉcris bref.\n"
    (tmp_path / "SKILL.md").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert skillyard("custom", "import", "SKILL.md", "--mode", "deferred").status == 0
    assert skillyard("custom", "export", "tone", "out").status == 0
    assert skillyard("custom", "import", "out/tone").status == 0
    shown = skillyard("custom", "show", "tone", "--json").json
    assert (shown["instructions"], shown["mode"], len(shown["versions"])) == ("# Ton\n\nÉcris bref.", "deferred", 1)
