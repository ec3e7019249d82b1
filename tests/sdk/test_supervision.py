"""Whatever a handler does, its function answers cleanly and takes the next call."""

import subprocess
import time

import pytest

from skillyard._runtime.supervisor import Supervisor
from tests.sdk.lambda_host import BUNDLE, invocation, on_both


def eventually(condition):
    ends = time.monotonic() + 10
    while not condition() and time.monotonic() < ends:
        time.sleep(0.02)
    return condition()


def has_ended(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] in ("", "Z")


@pytest.fixture(scope="module")
def hasty(deploy):
    return deploy(timeout_ms=500)


@pytest.mark.parametrize(
    ("source", "script", "code"),
    [
        ("raise ValueError('boom')", "throw new RangeError('boom')", "skill_error"),
        ("def again(): again()\nagain()", "const again = () => again(); again()", "skill_error"),
        ("sys.exit(0)", "process.exit(0)", "crashed"),
        ("os._exit(0)", "process.exit(3)", "crashed"),
        ("raise KeyboardInterrupt", "setTimeout(() => { throw new Error('late') }); await sleep(60_000)", "crashed"),
        (
            "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()",
            "children.spawn('no-such-program'); await sleep(60_000)",
            "crashed",
        ),
        (
            "os.closerange(0, 100); return ok()",
            "require('node:worker_threads').parentPort.close(); return ok()",
            "crashed",
        ),
        ("return ok({'when': object()})", "return ok({ when: new Map() })", "invalid_result"),
        ("return ok(float('nan'))", "return ok(NaN)", "invalid_result"),
        ("pass", "return", "invalid_result"),
    ],
)
@on_both
def test_a_broken_handler_gives_a_clean_failure(function, source, script, code):
    result = function.run(source, script)
    assert (result["success"], result["code"]) == (False, code)
    assert "Traceback" not in result["error"]
    assert function.run("return ok(1)") == {"success": True, "data": 1}


@pytest.mark.parametrize("source", ["raise MemoryError", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_handler_that_is_refused_memory_gives_a_clean_failure(function, source):
    result = function.run(source)
    assert (result["success"], result["code"]) == (False, "out_of_memory")
    assert "Traceback" not in result["error"]
    assert function.run("return ok(1)") == {"success": True, "data": 1}


@on_both
def test_the_traceback_is_in_the_log_alone(function):
    assert function.run("raise TypeError('boom')", "throw new TypeError('boom')")["error"] == "TypeError: boom"
    assert function.either('handler.py", line 10', "(skills/probe/handler.ts:11:") in function.log()[0]["traceback"]


@pytest.mark.parametrize(
    ("handler", "script"),
    [
        ("import not_installed", "require(`not_${'installed'.trim()}`)"),
        ("def execute(:", "JSON.parse('{')"),
        ("run = 1", "export const run = 1"),
    ],
)
@on_both
def test_a_handler_that_cannot_be_loaded_fails_cleanly(deploy, handler, script):
    assert deploy({"handler.py": handler, "handler.js": script}).invoke()["result"]["code"] == "skill_error"


@pytest.mark.parametrize(
    ("source", "script"),
    [
        ("time.sleep(60)", "children.execSync('sleep 60')"),
        ("while True: pass", "for (;;);"),
        ("import re; re.match('(a+)+b', 'a' * 99)", "/(a+)+b/.test('a'.repeat(99))"),
        ("signal.signal(signal.SIGTERM, signal.SIG_IGN); signal.pause(); signal.pause()", "for (;;) await null"),
        ("import asyncio; return asyncio.sleep(60)", "await new Promise(() => {})"),
    ],
)
@on_both
def test_a_handler_that_hangs_is_stopped(hasty, source, script):
    assert hasty.run(source, script) == {
        "success": False,
        "error": "The skill was stopped: it did not finish within 0.5 s.",
        "code": "timeout",
    }
    assert hasty.run("return ok(1)")["success"]


@on_both
def test_a_timeout_stops_the_children_too_and_shows_where_it_hung(deploy):
    function = deploy(timeout_ms=1000)
    function.run(
        """
        children = [subprocess.Popen(["sleep", "60"], start_new_session=apart) for apart in (False, True)]
        ctx.log.info("started", pids=[os.getpid(), *(child.pid for child in children)])
        time.sleep(60)
        """,
        """
        const pids = [false, true].map((detached) => children.spawn("sleep", ["60"], { detached }).pid);
        ctx.log.info({ pids }, "started");
        for (;;);
        """,
    )
    assert eventually(lambda: all(map(has_ended, function.log()[0]["pids"])))
    assert function.either("handler.py", "skills/probe/handler.ts:11") in str(function.log())


@on_both
def test_a_function_answers_before_lambda_would_end_it(function):
    assert function.run("time.sleep(60)", "await sleep(60_000)", seconds_left=3.3)["code"] == "timeout"


@on_both
def test_imports_do_not_use_up_a_short_timeout(deploy):
    handler = "import time; time.sleep(0.7); execute = lambda ctx: {'success': True}"
    script = "await new Promise((done) => setTimeout(done, 700)); export const execute = () => ({ success: true });"
    assert deploy({"handler.py": handler, "handler.js": script}, timeout_ms=500).invoke()["result"]["success"]


@on_both
def test_a_handler_is_held_to_its_memory(deploy):
    function = deploy(memory_mb=128)
    script = "kept.push(Buffer.alloc(200 * 2 ** 20, 1)); await sleep(60_000)"
    assert function.run("kept.append(b'x' * 200 * 2**20); time.sleep(60)", script)["code"] == "out_of_memory"
    assert function.run("time.sleep(0.1); return ok(kept)", "await sleep(100); return ok(kept)")["data"] == []


def test_a_worker_that_died_between_calls_is_replaced(function):
    pid = function.run("signal.setitimer(signal.ITIMER_REAL, 0.2); return ok(os.getpid())")["data"]
    assert eventually(lambda: has_ended(pid))
    assert function.run("return ok(1)")["success"]


def test_a_fork_of_the_handler_cannot_answer_for_it(function):
    assert function.run("pid = os.fork()\nif pid: os.waitpid(pid, 0)\nreturn ok(bool(pid))")["data"] is True


def test_a_busy_worker_ends_with_its_function(deploy):
    function = deploy()
    function.start(input={"source": "ctx.log.info('busy', pid=os.getpid())\nwhile True: pass"})
    assert eventually(function.log)
    function.process.kill()
    assert eventually(lambda: has_ended(function.log()[0]["pid"]))


@pytest.mark.parametrize("refused", [["setpgid"], ["setpgid", "setsid"]], ids=" and ".join)
def test_without_process_groups_calls_work_and_the_workers_family_is_still_ended(deploy, refused):
    function = deploy(timeout_ms=1000, refused=refused)
    hang = 'ctx.log.info("started", pids=[os.getpid(), subprocess.Popen(["sleep", "60"]).pid]); time.sleep(60)'
    assert function.run("return ok(1)")["success"]
    assert function.run(hang)["code"] == "timeout"
    assert eventually(lambda: all(map(has_ended, function.log()[0]["pids"])))
    assert function.run("os._exit(0)")["code"] == "crashed"
    assert function.run("return ok(os.getppid())")["data"] == function.process.pid

    function.start(input={"source": hang})
    assert eventually(function.log)
    function.process.kill()
    assert eventually(lambda: all(map(has_ended, function.log()[0]["pids"])))


def test_a_worker_can_be_a_fresh_interpreter_as_on_macos(tmp_path):
    (tmp_path / "handler.py").write_text("import sys; execute = lambda ctx: {'success': True, 'data': sys.argv[0]}")
    supervisor = Supervisor(str(tmp_path), BUNDLE, 1024, print, fresh_interpreter=True)
    try:
        assert supervisor.run(invocation(), time.monotonic() + 30) == {"success": True, "data": "-c"}
    finally:
        supervisor.stop()


@pytest.mark.parametrize("secrets", [[], ["token"]], ids=["no secret", "a secret"])
def test_only_a_skill_with_secrets_loads_boto3_before_its_first_call(tmp_path, secrets):
    source = "import sys; execute = lambda ctx: {'success': True, 'data': 'boto3' in sys.modules}"
    (tmp_path / "handler.py").write_text(source)
    supervisor = Supervisor(str(tmp_path), BUNDLE | {"secrets": secrets}, 1024, print, fresh_interpreter=True)
    try:
        supervisor.prepare()
        assert supervisor.run(invocation(), time.monotonic() + 30) == {"success": True, "data": bool(secrets)}
    finally:
        supervisor.stop()
