"""How `check` learns of a typed skill: what the handler sees then, what is kept, and what its author is told."""

import json
import zipfile

import pytest

from skillyard_core import limits
from skillyard_core.project.check import check_paths
from skillyard_core.project.loader import load_project
from skillyard_infra.bundling.bundles import Bundles
from skillyard_infra.bundling.machines import Machine
from tests.api.yard import code_skill
from tests.infra.projects import write
from tests.typed.handlers import typed

SOUND = '@skill\ndef f():\n    """Do it."""\n'


def test_it_is_imported_once_with_no_secret_until_its_own_or_the_shared_code_changes(tmp_path, monkeypatch, cold_cache):
    monkeypatch.setenv("SHOP_TOKEN", "s3cret")
    root, seen = tmp_path / "project", tmp_path / "seen"
    noting = "import boto3, json, os\nboto3.client('s3')\n"
    noting += f"open({str(seen)!r}, 'a').write(json.dumps(dict(os.environ)) + '\\n')\n"
    source = f"{noting}from _shared.sizes import MOST\nopen('litter', 'w')\n@skill\ndef f(n: int = MOST): 'Do it.'"
    folder = typed(root, source)
    write(
        root, {"skills/_shared/sizes.py": "MOST = 1", **code_skill("plain", handler=f"{noting}def execute(ctx): ...")}
    )

    def read():
        (skill,) = (each for each in load_project(root).release.skills if each.typed)
        return skill.input_schema["properties"]["n"]["default"], len(seen.read_text().splitlines()), skill.digest

    first = read()
    write(folder, {"test_probe.py": "pass"})
    assert read() == first == (1, 1, first[2])
    assert [(skill.name, skill.risk) for skill in check_paths([folder / "handler.py"]).skills] == [("probe", "high")]
    write(root, {"skills/_shared/sizes.py": "MOST = 2"})
    assert read()[:2] == (2, 2)
    environment = json.loads(seen.read_text().splitlines()[0])
    assert not {"SHOP_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} & environment.keys()
    assert {path.name for path in folder.iterdir()} == {"handler.py", "test_probe.py"}


MISTAKES = {
    "beside": (SOUND, "skill.json:1: error: stands beside a handler.py that uses @skill"),
    "two": (SOUND + SOUND.replace("f()", "g()"), "handler.py:8: error: g is a second handler, beside f on line 5"),
    "both": (SOUND + "def execute(ctx): ...", "handler.py:7: error: execute is a second handler"),
    "syntax": ("@skill\ndef f(:", "handler.py:5: error: has a syntax error"),
    "silent": ("@skill\ndef f(): ...", "handler.py:5: error: f has no docstring"),
    "opaque": (
        "class Db: ...\n@skill\ndef f(\n  db: Db,\n): 'Do it.'",
        "handler.py:7: error: db: Db has no JSON Schema",
    ),
    "field": ("class A(BaseModel):\n  m: memoryview\n" + SOUND, "handler.py:4: error: memoryview has no JSON Schema"),
    "option": (
        "@skill(\n  secret=['a'],\n)\ndef f(): 'Do it.'",
        'handler.py:5: error: @skill takes no "secret"; did you',
    ),
    "risk": ("@skill(\n  risk='hihg',\n)\ndef f(): 'Do it.'", "handler.py:5: error: action_risk: "),
    "unlisted": ("import httpx\n" + SOUND, "handler.py:4: error: No module named 'httpx'; put it in this folder, or"),
    "variable": ("import os\nos.environ['TOKEN']\n" + SOUND, "handler.py:5: error: there is no environment variable"),
    "raises": ("import rates\n" + SOUND, "rates.py:2: error: ZeroDivisionError: division by zero"),
    "exits": ("import os\nos._exit(3)\n" + SOUND, "handler.py:7: error: its import ended Python with status 3"),
    "a b": (SOUND, "handler.py:5: error: the folder's name"),
    "default": ("@skill\ndef f(n: int = Field(0, ge=1)): 'Do it.'", "handler.py:5: warning: n: a default does not fit"),
}


def test_each_mistake_is_told_on_its_line_and_spoils_only_its_own_skill(tmp_path):
    for name, (source, _) in MISTAKES.items():
        typed(tmp_path, source, name)
    write(tmp_path, {"skills/raises/rates.py": "\n1 / 0"})
    write(tmp_path, {"skills/beside/skill.json": code_skill("beside")["skills/beside/skill.json"]})
    project = load_project(tmp_path)
    expected = sorted(f"skills/{name}/{told}" for name, (_, told) in MISTAKES.items())
    assert [str(problem)[: len(told)] for problem, told in zip(project.problems, expected, strict=True)] == expected
    assert [skill.name for skill in project.release.skills] == ["default"]


@pytest.mark.proof
def test_an_import_that_hangs_is_stopped_and_shown_where(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DESCRIBE_SECONDS", 3)
    typed(tmp_path, "import time\ntime.sleep(600)\n" + SOUND, "waits")
    typed(tmp_path, "import signal\nsignal.alarm(0)\nwhile True: pass\n" + SOUND, "spins")
    assert [str(problem).partition(";")[0] for problem in load_project(tmp_path).problems] == [
        "skills/spins/handler.py:8: error: its import took more than 3 s",
        "skills/waits/handler.py:5: error: its import was still here after 3 s",
    ]


@pytest.mark.proof
def test_its_requirements_are_there_for_check_and_its_function_has_pydantic_for_lambda(tmp_path):
    source = "@skill\ndef f(to: EmailStr, version: str = __import__('pydantic').VERSION[:4]): 'Do it.'"
    typed(tmp_path, source, "own", **{"requirements.txt": "email-validator\npydantic==2.10.*\n"})
    typed(tmp_path, SOUND, "bare")
    typed(tmp_path, SOUND, "old", **{"requirements.txt": "pydantic<2\n"})
    project = load_project(write(tmp_path, code_skill("plain")))
    (problem,) = project.problems
    assert str(problem).startswith("skills/old/handler.py:5: error: its requirements could not be installed")
    skills = {skill.name: skill for skill in project.release.skills}
    assert skills["own"].input_schema["properties"] == {
        "to": {"type": "string", "format": "email"},
        "version": {"type": "string", "default": "2.10"},
    }
    bundles = Bundles(Machine("3.13", "aarch64-manylinux_2_34"))
    for name, skill in skills.items():
        with zipfile.ZipFile(bundles.skill(skill, project.code[name]).path) as archive:
            native = [each for each in archive.namelist() if each.endswith(".so")]
        assert native == ["pydantic_core/_pydantic_core.cpython-313-aarch64-linux-gnu.so"] * (name != "plain")
