"""The skills in docs/skills.md and the README work as they are printed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from skillyard.testing import run_skill
from skillyard_core.project.loader import load_project

ROOT = Path(__file__).parents[2]
# A paragraph that opens with a file's path, and the fenced block after it.
FILE = re.compile(r"^`(skills/[^`]+)`.*?^```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_example_is_a_valid_skill_and_passes_its_own_test(tmp_path):
    for name, text in FILE.findall((ROOT / "docs/skills.md").read_text(encoding="utf-8")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    shutil.copy(ROOT / "skills/conftest.py", tmp_path / "skills")

    assert [skill.name for skill in load_project(tmp_path).release.skills] == ["open-ticket"]
    command = [sys.executable, "-m", "pytest", "skills/open-ticket"]
    assert " 1 passed " in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout


def test_the_readmes_first_skill_is_short_and_works(tmp_path):
    name, text = FILE.findall((ROOT / "README.md").read_text(encoding="utf-8"))[0]
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert len(text.splitlines()) < 15
    assert run_skill(tmp_path / name, {"total": 90, "people": 4}).data == 24.75
