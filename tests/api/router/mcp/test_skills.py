"""SKILL.md folders and taught skills, through the skills extension, resources and server instructions."""

import pytest
from mcp.extensions.skills.client import SkillsClientExtension

from tests.api.router.mcp.project import LOGO, RELEASE
from tests.mcp_clients import LATEST, Wire, official

BENT = {
    "colon": "---\nname: colon\ndescription: Use when: in doubt\n---\nBody of colon.",
    "late": "\n---\nname: late\ndescription: Use when late.\n...\nBody of late.",
    "wordy": f"---\nname: wordy\ndescription: {'wörter ' * 160}\nallowed-tools: [Read]\n---\nBody of wordy.",
    "Not_Legal": "---\nname: Not Legal\ndescription: Use when naming.\n---\nBody of Not_Legal.",
    "nameless": '---\ndescription: "Use 👋\\u2028here"\n---\nBody of nameless.',
    "typed": "---\nname: typed\ndescription: Typed.\nmetadata: [yes, 2026-01-01, 1.0, 010, 1e3]\n---\nBody of typed.",
}
MORE_FILES = {
    **{f"skills/{name}/SKILL.md": text for name, text in BENT.items()},
    "skills/release/film.bin": b"\xff" * 4_500_000,
    "skills/guarded/SKILL.md": "---\nname: guarded\ndescription: Use with leave.\n---\nThe combination is 1234.",
    "config/skillyard.yaml": "skills:\n  guarded:\n    approval: always\n",
}
MAIN = "skill://release/SKILL.md"


@pytest.mark.anyio
@pytest.mark.parametrize("revision", [LATEST, "2025-11-25"])
async def test_the_official_client_verifies_a_folder_byte_for_byte(yard, revision):
    async with official(yard, revision, extensions=[SkillsClientExtension()]) as client:
        skills = client.extension(SkillsClientExtension)
        release = (await skills.get_skill(MAIN)).skill
        files = [await skills.read_file(release, path) for path in ("SKILL.md", "notes/étape 1.md", "logo.png")]
        top, notes = [await skills.read_directory(uri) for uri in ("skill://release", "skill://release/notes")]

        assert release in (await skills.list_skills()).skills
        assert "release: Use when cutting a release." in client.instructions
    assert [file.content for file in files] == [RELEASE.encode(), "Première étape.\n".encode(), LOGO]
    assert [(each.name, each.mime_type) for each in top.resources if each.name != "film.bin"] == [
        ("release", "text/markdown"),
        ("logo.png", "image/png"),
        ("notes", "inode/directory"),
    ]
    assert [each.uri for each in notes.resources] == ["skill://release/notes/%C3%A9tape%201.md"]


@pytest.mark.anyio
async def test_a_skill_that_bends_the_standard_is_served_so_that_a_strict_client_takes_it(yard):
    async with official(yard, extensions=[SkillsClientExtension()]) as client:
        skills = client.extension(SkillsClientExtension)
        texts = [(await skills.read_file(skill)).text for skill in (await skills.list_skills()).skills]

    assert {text.strip().rpartition("\n")[2] for text in texts} >= {f"Body of {name}." for name in BENT}


def test_every_listed_resource_is_a_file_of_a_listed_skill(wire):
    resources = {each["uri"] for each in wire.result("resources/list")["resources"]}

    assert MAIN in resources
    assert resources == {file["uri"] for skill in wire.result("skills/list")["skills"] for file in skill["resources"]}


@pytest.mark.parametrize(
    "uri",
    [
        "skill://release",
        "skill://release/notes",
        "skill://release/absent.md",
        "skill://release/../colon/SKILL.md",
        "skill://echo/SKILL.md",
        "skill://",
        "file:///SKILL.md",
    ],
)
def test_a_uri_that_is_no_file_is_not_found_in_each_revisions_code(yard, wire, uri):
    error = wire.post("resources/read", {"uri": uri}).json()["error"]

    assert (error["code"], error["data"]) == (-32602, {"uri": uri})
    assert Wire(yard.agent, "2025-11-25").error("resources/read", uri=uri) == (200, -32002)
    assert wire.error("skills/get", uri=uri) == (200, -32602)


def test_an_agent_reads_only_the_skills_that_it_may_use(yard):
    narrow = Wire(yard.client(yard.key(agent="narrow")))

    assert narrow.result("skills/list")["skills"] == narrow.result("resources/list")["resources"] == []
    assert "instructions" not in narrow.result("server/discover")
    assert narrow.error("resources/read", uri=MAIN) == narrow.error("skills/get", uri=MAIN) == (200, -32602)
    assert narrow.error("resources/directory/read", uri="skill://release") == (200, -32602)


def test_a_skill_that_needs_approval_is_had_only_by_a_call(wire):
    refused = wire.post("resources/read", {"uri": "skill://guarded/SKILL.md"})

    assert "needs approval" in refused.json()["error"]["message"]
    assert wire.call("guarded")["structuredContent"]["status"] == "pending_approval"


def test_a_file_that_lambda_could_not_return_is_a_clear_error(wire):
    error = wire.post("resources/read", {"uri": "skill://release/film.bin"}).json()["error"]

    assert "6 MB" in error["message"]


@pytest.mark.anyio
async def test_a_taught_skill_reaches_its_owner_from_the_next_request_and_nobody_else(yard, wire):
    key = yard.key(agent="assistant", person=yard.person())
    for name, mode in (("standup", "on-demand"), ("tone", "always")):
        lesson = {"name": name, "description": "Use when writing.", "instructions": f"Keep {name} short.", "mode": mode}
        assert Wire(yard.client(key)).call("skills__create", lesson)["structuredContent"]["status"] == "live"

    async with official(yard, key=key, extensions=[SkillsClientExtension()]) as client:
        skills = client.extension(SkillsClientExtension)
        [standup] = [skill for skill in (await skills.list_skills()).skills if "standup" in skill.name]

        assert "Keep standup short." in (await skills.read_file(standup)).text
        assert "Keep tone short." in client.instructions
    assert wire.error("resources/read", uri=standup.uri) == (200, -32602)
    for method in ("server/discover", "skills/list", "resources/list"):
        assert "standup" not in wire.post(method).text
