"""What a project's files and settings make of a code skill."""

import pytest

from skillyard_core.project.loader import load_project
from tests.api.yard import code_skill

EXECUTE = "def execute(ctx): ...\n"


@pytest.fixture
def load(tmp_path):
    def write(files, stage=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return load_project(tmp_path, stage)

    return write


@pytest.mark.parametrize(
    ("source", "has_preview"),
    [
        ("async def preview(ctx): ...", True),
        ("from looking import preview", True),
        ("from looking import *", True),
        ("def other():\n    preview = 1", False),
        ("def preview(text, length): ...", False),
    ],
)
def test_a_preview_is_found_in_the_source(load, source, has_preview):
    [skill] = load(code_skill("a", handler=EXECUTE + source)).release.skills
    assert skill.has_preview is has_preview


def test_config_is_merged_by_key_and_stage_and_changes_only_its_own_skills_digest(load):
    def digests(project):
        return [skill.digest for skill in project.release.skills]

    plain = digests(load(code_skill("a") | code_skill("b")))
    settings = """
skills:
  a: {config: {url: test, tries: [1, 2]}}
  "a*": {config: {url: any, region: eu}}
  b: {config: {}}
stages:
  prod: {skills: {a: {config: {url: live}}}}
"""
    default, prod = load({"config/skillyard.yaml": settings}), load({}, "prod")
    assert default.code["a"].config == {"url": "test", "tries": [1, 2], "region": "eu"}
    assert prod.code["a"].config == {"url": "live", "tries": [1, 2], "region": "eu"}
    assert [len(set(each)) for each in zip(plain, digests(default), digests(prod), strict=True)] == [3, 1]


@pytest.mark.parametrize(("config", "problem"), [("[a]", "must be an object"), ("{k: '${secret:k}'}", "ctx.secret")])
def test_bad_config_is_named(load, config, problem):
    [error] = load(code_skill("a") | {"config/skillyard.yaml": f"skills:\n  a:\n    config: {config}\n"}).errors
    assert ":3" in str(error)
    assert problem in str(error)


SHARED = {
    "__init__.py": "",
    "money.py": '"""A part of _shared."""\nfrom .deep import rates',
    "deep/__init__.py": "",
    "deep/rates.py": "def later():\n    from .. import dates",
    "deep/other.py": "",
    "dates.py": "import _shared.money",
    "plugins.py": "import importlib",
    "table.csv": "1,2",
}
MONEY = {"__init__.py", "money.py", "deep/__init__.py", "deep/rates.py", "dates.py", "table.csv"}


@pytest.mark.parametrize(
    ("source", "used"),
    [
        ("is_shared = 'not_shared'", set()),
        ("import _shared", {"__init__.py", "table.csv"}),
        ("from _shared.money import RATE", MONEY),
        ("from _shared.deep import *", MONEY | {"deep/other.py"}),
        ("HERE = __file__", {"table.csv"}),
        ("from _shared import plugins", set(SHARED)),
        ("open('_shared/table.csv')", set(SHARED)),
        ("__import__(NAME)", set(SHARED)),
        ("import sys; sys.path.append(FOLDER)", set(SHARED)),
    ],
)
def test_a_skill_gets_the_shared_files_that_it_can_reach(load, source, used):
    shared = {f"skills/_shared/{name}": text for name, text in (SHARED | {"requirements.txt": "tzdata"}).items()}
    code = load(code_skill("a") | shared | {"skills/a/own.py": source}).code["a"]
    assert {name.removeprefix("_shared/") for name in code.files} - {"handler.py", "own.py"} == used
    assert len(code.requirements) == 1
