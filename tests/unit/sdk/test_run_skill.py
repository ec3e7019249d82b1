"""`run_skill` treats a handler as the platform does."""

import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillyard import Caller, Contact, SkillResult, ok
from skillyard.testing import run_skill


@pytest.fixture
def skill(tmp_path):
    def write(body, name="probe", files=None, **manifest):
        folder = tmp_path / "skills" / name
        handler = f"from skillyard import fail, ok\ndef execute(ctx, **fakes):\n    {body}"
        for file, text in {"handler.py": handler, "skill.json": json.dumps(manifest), **(files or {})}.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8-sig", newline="\r\n")
        return folder

    return write


@pytest.mark.parametrize(
    ("returned", "data"),
    [
        ("ok()", None),
        ("{'success': True, 'data': (1, 2)}", [1, 2]),
        ("ok({1: 'a', None: 'b'})", {"1": "a", "null": "b"}),
        (r"ok({'\ude00a': 'b\ud83dc\ud83d'})", {"\ufffda": "b\ufffdc\ufffd"}),
        ("ok(chr(0xD83D) + chr(0xDE00))", "😀"),
    ],
)
def test_a_result_comes_back_as_json(skill, returned, data):
    assert run_skill(skill(f"return {returned}")) == ok(data)


@pytest.mark.parametrize(
    ("returned", "problem"),
    [
        ("'done'", "returned str"),
        ("{'success': 1}", "returned dict"),
        ("{'success': True, 'ts': 1}", "['ts'] outside 'data'"),
        ("fail(KeyError())", "not text"),
        ("ok({'rows': [0, {1}]})", "data['rows'][1] is of type set"),
        ("ok([float('inf')])", "data[0] is inf"),
        ("ok({1: 0, '1': 0})", "two keys"),
        ("ok(10**5000)", "too large"),
        ("ok((loop := []).append(loop) or loop)", "contains itself"),
    ],
)
def test_what_is_not_a_result_is_explained(skill, returned, problem):
    result = run_skill(skill(f"return {returned}"))
    assert result.code == "invalid_result"
    assert problem in result.error


@pytest.mark.parametrize("statement", [r"return fail('\ude00 cut \ud83d')", r"raise OSError('\ude00 cut \ud83d')"])
def test_an_error_that_was_cut_inside_an_emoji_is_kept(skill, statement):
    assert run_skill(skill(statement)).error.endswith(r"\ude00 cut \ud83d")


def test_a_handler_cannot_choose_its_code(skill):
    folder = skill("return {'success': False, 'error': 'no', 'code': 'denied'}")
    assert run_skill(folder) == SkillResult(success=False, error="no", code="skill_failed")


def test_an_exception_is_a_failure_with_its_traceback_in_the_log(skill, capsys):
    result = run_skill(skill("raise ValueError(ctx.secret('key'))", secrets=["KEY"]), secrets={"Key": "hunter2"})
    assert (result.code, result.error) == ("skill_error", "ValueError: [REDACTED]")
    assert json.loads(capsys.readouterr().err)["traceback"].endswith("ValueError: [REDACTED]\n")


def test_a_secret_is_redacted_before_the_result_is_cut(skill):
    result = run_skill(skill("return ok(ctx.secret('key') * 30_000)", secrets=["key"]), secrets={"key": "hunter2"})
    assert result.truncated
    assert "h" not in result.data


def test_a_secret_must_be_declared_and_given(skill):
    assert "not declared" in run_skill(skill("ctx.secret('key')"), secrets={"key": "hunter2"}).error
    assert run_skill(skill("ctx.secret('key')", secrets=["key"])).code == "missing_secret"


def test_contacts_need_their_permission(skill):
    body = "return ok(ctx.contacts and ctx.contacts.get(ctx.caller.person).name)"
    given = {"caller": Caller(person="ada"), "contacts": [Contact(id="ada", name="Ada")]}
    assert run_skill(skill(body), **given) == ok(None)
    assert run_skill(skill(body, permissions=["contacts:read"]), **given) == ok("Ada")


def test_input_gets_its_defaults_and_loses_its_nulls(skill):
    folder = skill("return ok(ctx.input)", inputs={"a": "array", "b?": "string", "c": {"default": 3}})
    assert run_skill(folder, {"a": (None,), "b": None, "c": None}).data == {"a": [None], "c": 3}
    with pytest.raises(ValueError, match="no input 'd'"):
        run_skill(folder, {"d": 1})


def test_fakes_reach_the_handler(skill):
    assert run_skill(skill("return ok(fakes)"), fakes={"api": "here"}).data == {"api": "here"}


def test_each_skill_has_its_own_modules_and_the_shared_ones(skill):
    body = "import own; from _shared import word; return ok(own.NAME + word.WORD)"
    first = skill(body, "first", {"own.py": "NAME = 'a'", "../_shared/word.py": "WORD = '!'"})
    second = skill(body, "team/second", {"own.py": "NAME = 'b'", "tests/test_it.py": ""})
    search_path = list(sys.path)
    assert [run_skill(path).data for path in (first, str(second / "tests/test_it.py"))] == ["a!", "b!"]
    assert not {"handler", "own", "_shared"} & sys.modules.keys()
    assert sys.path == search_path


def test_a_task_left_behind_is_cancelled(skill):
    handler = (
        "import asyncio\n"
        "async def execute(ctx, tasks):\n"
        "    tasks.append(asyncio.create_task(asyncio.sleep(60)))\n"
        "    return {'success': True}"
    )
    tasks = []
    assert run_skill(skill("", files={"handler.py": handler}), fakes={"tasks": tasks}).success
    assert tasks[0].cancelled()


def test_a_path_that_is_no_skill_is_an_error(skill):
    with pytest.raises(FileNotFoundError, match="not a skill's folder"):
        run_skill(skill("return ok()") / "mistyped")


def test_config_is_empty_unless_given_and_arrives_as_json(skill):
    folder = skill("return ok(ctx.config)")
    assert run_skill(folder).data == {}
    assert run_skill(folder, config={"hosts": ("a",)}).data == {"hosts": ["a"]}


def test_a_preview_runs_in_place_of_execute_and_is_cut_as_an_approver_gets_it(skill):
    handler = "from skillyard import ok\ndef execute(ctx): 1 / 0\ndef preview(ctx, n): return ok('x' * n)"
    folder = skill("", files={"handler.py": handler})
    assert run_skill(folder, preview=True, fakes={"n": 2}) == ok("xx")
    assert run_skill(folder, preview=True, fakes={"n": 9_000}).truncated
    assert run_skill(skill("1 / 0", "plain"), preview=True).code == "no_preview"


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "import time; time.sleep(600)",
        "import asyncio; return asyncio.sleep(600)",
        "import time\n    try: time.sleep(600)\n    except BaseException: return ok('went on')",
    ],
)
def test_a_handler_is_stopped_at_its_timeout(skill, body):
    handler = signal.getsignal(signal.SIGUSR2)
    result = run_skill(skill(body, timeout=30))
    assert (result.code, result.error) == ("timeout", "The skill was stopped: it did not finish within 0.03 s.")
    assert signal.getsignal(signal.SIGUSR2) == handler


def test_a_busy_loop_is_stopped_in_any_thread_and_a_test_may_set_the_limit(skill):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(run_skill, skill("while True: pass"), timeout_ms=30).result().code == "timeout"
    assert run_skill(skill("import time; time.sleep(0.03); return ok()", timeout=1), timeout_ms=float("inf")).success


def test_a_handler_gets_the_tokens_that_it_declares_and_cannot_show_them(skill):
    folder = skill("return ok([ctx.token(name) for name in ctx.input['of']])", inputs={"of": ""}, connections=["diary"])
    tokens = {"diary": "first-access-token", "mail": "second-access-token"}
    assert run_skill(folder, {"of": ["diary"]}, tokens=tokens) == ok(["[REDACTED]"])
    assert "'mail' is not declared" in run_skill(folder, {"of": ["mail"]}, tokens=tokens).error
    with pytest.raises(ValueError, match="no token for 'diary'"):
        run_skill(folder, {"of": []})
