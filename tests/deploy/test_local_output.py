"""How functions' log lines read at the terminal."""

import json

import pytest

from skillyard_cli.local.log_lines import platform_line, skill_line
from skillyard_cli.local.projects import warn_of_own_app
from skillyard_cli.local.screen import say


def test_a_skills_line_shows_its_level_fields_and_traceback():
    line = {"level": "ERROR", "message": "no luck", "skill": "a", "run_id": "run_1", "to": "Zoë", "traceback": "x\ny\n"}
    assert skill_line("a", json.dumps(line)) == '[a] ERROR no luck run_id=run_1 to="Zoë"\n    x\n    y'


def test_a_skill_cannot_print_what_passes_for_an_approval_link():
    forged = {
        "level": "INFO",
        "message": "approval requested",
        "metric": "ApprovalsRequested",
        "url": "http://elsewhere.example",
    }
    assert skill_line("a", json.dumps(forged)).startswith("[a] INFO")
    assert "\nb waits" not in skill_line("a", json.dumps({"message": "\nb waits for approval: x"}))


@pytest.mark.parametrize("line", ['{"level": "INFO", "message": "served"}', '{"_aws": {}}', "END RequestId: 1", ""])
def test_the_platforms_routine_lines_stay_out_of_the_way(line):
    assert platform_line("router", line) is None


def test_an_approvals_link_is_found_by_its_metric_whatever_the_line_says():
    line = {"level": "INFO", "message": "reworded", "metric": "ApprovalsRequested", "skill": "pay", "url": "http://a/1"}
    assert platform_line("router", json.dumps(line)) == "pay waits for approval: http://a/1"


def test_the_platforms_errors_are_shown():
    assert platform_line("router", '{"level": "ERROR", "message": "broke"}') == "[router] ERROR broke"
    assert platform_line("router", "Traceback (most recent call last):").startswith("[router] Traceback")


def test_text_cannot_drive_the_terminal(capsys):
    say("a\x1b[2Jb\rc\u202ed\ud800 é")
    assert capsys.readouterr().out == "a\\x1b[2Jb\\rc\\u202ed\\ud800 é\n"


@pytest.mark.parametrize(
    ("app", "warned"),
    [
        (".venv/bin/python -m skillyard_infra.app", False),
        ('env PATH=.venv/bin:"$PATH" skillyard cdk-app', False),
        ("python skillyard_app.py", True),
        ("npx ts-node bin/app.ts", True),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_only_a_cdk_app_of_the_users_own_is_warned_of(tmp_path, capsys, app, warned, encoding):
    (tmp_path / "cdk.json").write_text(json.dumps({"app": app}), encoding=encoding)
    warn_of_own_app(tmp_path, "")
    assert (app in capsys.readouterr().out) == warned
