"""SKILL.md, alone and with its folder."""

import hashlib

import pytest

from skillyard_core.files.skill_md import parse_skill_md
from tests.formats.projects import block, load, names, problem, skill_md, sound

FILE = "skills/review/SKILL.md"


def test_a_folder_is_a_skill_that_serves_its_files(tmp_path):
    text = skill_md(body="Use {{ this }} as typed.\n\n---\nMore.", more="license: MIT\nmetadata:\n  rev: 2\n")
    files = {"SKILL.md": text.encode(), "refs/style guide.md": block("Hi").encode(), "run.py": b"not python \xff"}
    litter = {".env": b"KEY=1", "Thumbs.db": b"", "__pycache__/run.pyc": b"", "run.py~": b""}
    project = load(tmp_path, {f"skills/review/{name}": data for name, data in (files | litter).items()})
    skill = sound(project)
    assert (skill.name, skill.kind, skill.description) == ("review", "instructions", "Review a change")
    assert skill.content == {
        "instructions": "Use {{ this }} as typed.\n\n---\nMore.",
        "frontmatter": {"name": "review", "description": "Review a change", "license": "MIT", "metadata": {"rev": 2}},
        "files": {
            name: {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)} for name, data in files.items()
        },
    }
    assert {path.read_bytes() for path in project.blobs.values()} == set(files.values())


@pytest.mark.parametrize(
    ("written", "read", "mended"),
    [
        (">-\n  Review a\n  change", "Review a change", False),
        ("|\n  Review\n  ---\n  this", "Review\n---\nthis", False),
        ("Review a\n  change --- any", "Review a change --- any", False),
        ('"Use when: asked"', "Use when: asked", False),
        ("Review C# 代码", "Review C# 代码", False),
        ("Use when: asked,\n  or: told", "Use when: asked, or: told", True),
        ("Review #123 first", "Review #123 first", True),
        ("[beta] Review", "[beta] Review", True),
        ("`git` reviews", "`git` reviews", True),
        (
            "\n  Book a room. Use with the desk\n  skill: book first.",
            "Book a room. Use with the desk skill: book first.",
            True,
        ),
        ("\n  Use when: asked", "Use when: asked", True),
        ("\n  - Review\n  \n  - Plan", "- Review - Plan", True),
        ("\n  Review a\n  change", "Review a change", False),
        ('\n  "Use when:\n  asked"', "Use when: asked", False),
        ('"Review" a change', '"Review" a change', True),
        ("'Review' # or not", "Review", False),
    ],
)
def test_a_description_is_read_as_its_author_meant_it(tmp_path, written, read, mended):
    project = load(tmp_path, {FILE: skill_md(description=written)})
    (skill,) = project.release.skills
    assert (skill.description, "mended" in skill.content) == (read, mended)
    assert [(each.severity, each.line) for each in project.problems] == [("warning", 3)] * mended


@pytest.mark.parametrize(
    "text",
    [
        "\n" + skill_md(),
        skill_md().replace("\n---", "\n..."),
        skill_md().replace("\n", "\r"),
        skill_md(more="id: 007\n"),
    ],
    ids=["blank line", "dots", "carriage returns", "number"],
)
def test_front_matter_that_other_readers_may_take_otherwise_is_marked(tmp_path, text):
    assert sound(load(tmp_path, {FILE: text})).content["mended"] is True


@pytest.mark.parametrize(
    ("files", "name", "said"),
    [
        ({FILE: skill_md(name="audit")}, "audit", '2: warning: name: "audit" differs from its folder'),
        ({FILE: skill_md(name="Code Review")}, "review", 'so the skill is called "review"'),
        ({FILE: skill_md(name="n" * 65)}, "review", 'so the skill is called "review"'),
        ({FILE: skill_md(name="")}, "review", "name: is missing"),
        ({FILE: skill_md(description="d" * 1025)}, "review", "3: warning: description: has 1,025 characters"),
        ({FILE: skill_md(more="allowed-tools: [Read, Bash]\n")}, "review", "4: warning: allowed-tools: is a list"),
        ({FILE: skill_md(body="")}, "review", "has no instructions"),
        ({"skills/review/skill.md": skill_md()}, "review", "is served as SKILL.md"),
        ({FILE: skill_md(), "skills/review/inner/SKILL.md": skill_md("inner")}, "review", "is only a file of review"),
    ],
)
def test_a_break_with_the_standard_loads_with_a_warning(tmp_path, files, name, said):
    project = load(tmp_path, files)
    assert said in problem(project)
    assert (names(project), project.errors) == ([name], ())


def test_the_standards_longest_name_and_description_pass(tmp_path):
    skill = sound(load(tmp_path, {f"prompts/{'n' * 64}/SKILL.md": skill_md("n" * 64, "d" * 1024)}))
    assert (len(skill.name), len(skill.description)) == (64, 1024)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# Review", "1: error: has no front matter"),
        ("---\nname: review\n# Review", "1: error: its front matter is never closed"),
        ("---\nname: review\n---\nText", "2: error: description: is missing"),
        ("---\nname:review\n---\nText", "2: error: its front matter must be keys and values"),
        (skill_md(more="metadata:\n\tkey: 1\n"), "5: error: its front matter is not valid YAML: indent with spaces"),
    ],
)
def test_a_skill_md_that_cannot_be_read_is_an_error(tmp_path, text, said):
    project = load(tmp_path, {FILE: text})
    assert problem(project).startswith(f"{FILE}:{said}")
    assert names(project) == []


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("../../.env", "leaves the skill's folder"),
        ("../../private", "leaves the skill's folder"),
        ("../../../outside.txt", "leaves the project"),
        ("gone.md", "is a link to nothing"),
        (".", "is a link back to its own folder"),
    ],
)
def test_a_link_that_leaves_the_folder_is_an_error(tmp_path, target, said):
    (tmp_path / "outside.txt").write_text("private")
    root = load(tmp_path / "project", {FILE: skill_md(), ".env": "private", "private/key": "private"}).root
    (root / "skills/review/link").symlink_to(target)
    project = load(root)
    assert problem(project).startswith("skills/review/link")
    assert said in project.errors[0].message
    assert b"private" not in {path.read_bytes() for path in project.blobs.values()}


def test_a_link_within_the_folder_is_a_file(tmp_path):
    load(tmp_path, {FILE: skill_md(), "skills/review/a.md": "Text"})
    (tmp_path / "skills/review/b.md").symlink_to("a.md")
    files = sound(load(tmp_path)).content["files"]
    assert files["b.md"] == files["a.md"]


def test_prose_below_any_key_is_text_and_an_object_there_is_an_object(tmp_path):
    more = "compatibility:\n  Needs git, and\n  one of: a, b\nmetadata:\n  rev: 2\ntags:\n  - a: b\n"
    more += "allowed-tools: [Read]\n"
    project = load(tmp_path, {FILE: skill_md(more=more)})
    read = project.release.skills[0].content["frontmatter"]
    assert (read["compatibility"], read["metadata"], read["tags"]) == (
        "Needs git, and one of: a, b",
        {"rev": 2},
        [{"a": "b"}],
    )
    assert [each.line for each in project.problems] == [4, 11]


def test_a_skill_md_may_link_into_the_project_and_its_files_to_other_skills_files(tmp_path):
    load(tmp_path, {"docs/review.md": skill_md(), "skills/common/style.md": "Be brief."})
    (tmp_path / "skills/review").mkdir()
    (tmp_path / FILE).symlink_to("../../docs/review.md")
    (tmp_path / "skills/review/refs").symlink_to("../common")
    assert list(sound(load(tmp_path)).content["files"]) == ["SKILL.md", "refs/style.md"]


@pytest.mark.parametrize(("link", "target"), [(FILE, "../../.env"), ("skills/review/notes.md", ".env")])
def test_no_link_serves_credentials(tmp_path, link, target):
    load(tmp_path, {FILE: skill_md(), ".env": "KEY=1", "skills/review/.env": "KEY=1"})
    (tmp_path / link).unlink(missing_ok=True)
    (tmp_path / link).symlink_to(target)
    project = load(tmp_path)
    assert ([error.file for error in project.errors], project.blobs) == ([link], {})


def test_a_collections_hidden_folders_load_and_give_way_to_any_other_skill(tmp_path):
    files = {f"skills/.curated/{name}/SKILL.md": skill_md(name) for name in ("demo", "review", "ask")}
    project = load(tmp_path, files | {FILE: skill_md(), "prompts/skills.md": block("Hi")})
    assert {skill.name: skill.source for skill in project.release.skills} == {
        "review": FILE,
        "Ask": "prompts/skills.md",
        "demo": "skills/.curated/demo/SKILL.md",
    }
    assert [each.message[:36] for each in project.problems] == ["is left out, as its name is taken by"] * 2
    assert project.errors == ()


def test_a_text_is_parsed_without_a_project():
    document, problems = parse_skill_md("\ufeff" + skill_md(body="One\nTwo").replace("\n", "\r\n"))
    assert (document.name, document.description, document.instructions) == ("review", "Review a change", "One\nTwo")
    assert problems == ()
    assert parse_skill_md(skill_md("Code Review"))[0].name == "code-review"


@pytest.mark.parametrize("text", [skill_md(name=""), skill_md(body="\ud83d"), ""], ids=range(3))
def test_a_text_that_gives_no_document_says_why(text):
    document, problems = parse_skill_md(text)
    assert (document, [each.severity for each in problems]) == (None, ["error"])
