"""What a developer waits for, by the clock, and the local stack under load."""

import os
import shutil
import sys
import time
from functools import partial
from statistics import median

from tests.benchmarks.figures import Figure, in_turn, ratio
from tests.benchmarks.load import SKILLS, mixed_load
from tests.benchmarks.projects import TYPED
from tests.e2e.stack import OVERLAY, REPOSITORY, Stack, eventually, make_project, run_cli
from tests.formats.large import large_project
from tests.infra.projects import write
from tests.installation.installations import CLIENT, UV, run, wheel_of

COMMANDS, STARTS, EDITS, IMPORTS = 9, 3, 5, 21
CALLS, CLIENTS = 2000, 16

_HANDLER = "from skillyard import ok\n\ndef execute(ctx):\n    return ok({})\n"


def cli(workshop):
    make_project(root := workshop.folder / "starter")
    for command, limit in ("--help", 0.5), ("check", 1):
        start = partial(run_cli, root, command)
        start().check_returncode()
        yield _by_the_clock(f"skillyard {command}", [_timed(start) for _ in range(COMMANDS)], limit)
    large = partial(run_cli, write(workshop.folder / "large", large_project()), "check")
    large().check_returncode()
    yield _by_the_clock("skillyard check of 1,200 prompt skills", [_timed(large) for _ in range(COMMANDS)], 5)


def client(workshop):
    """In an environment of its own: beside Rich and Click, httpx imports those too, which would flatter the ratio."""
    (folder := workshop.folder / "client").mkdir()
    run(UV, "venv", "--python", sys.executable, folder)
    python = folder / "bin/python"
    run(UV, "pip", "install", "--python", python, "--compile-bytecode", wheel_of(REPOSITORY / CLIENT, folder))
    ours, theirs = in_turn(IMPORTS, *(partial(_import_ms, python, name) for name in ("skillyard_client", "httpx")))
    yield ratio("Importing skillyard_client, CPU", median(ours), median(theirs), "ms", 1.3, to="httpx")


def _import_ms(python, module):
    script = f"from time import process_time as now; began = now(); import {module}; print(now() - began)"
    return float(run(python, "-I", "-c", script)) * 1000


def dev(workshop):
    make_project(root := workshop.folder / "dev")
    with Stack(root) as stack:
        yield _by_the_clock("A later start", [_started_again(stack) for _ in range(STARTS)], 10)
        edits = [_timed(partial(_edit, stack, number)) for number in range(EDITS)]
        yield _by_the_clock("From saving a handler to its new answer", edits, 2)
        _edit_typed(stack, "first")  # a new skill is synthesized
        edits = [_timed(partial(_edit_typed, stack, str(time.time()))) for _ in range(EDITS)]
        yield _by_the_clock("The same for a typed handler", edits, 2)


def load(workshop):
    make_project(root := workshop.folder / "load")
    for skill in SKILLS:
        shutil.copytree(OVERLAY / "skills" / skill, root / "skills" / skill)
    with Stack(root) as stack:
        done = mixed_load(stack, CALLS, clients=CLIENTS)
    replies = ", ".join(f"{count:,} x {status}" for status, count in sorted(done.statuses.items()))
    errors = sum(count for status, count in done.statuses.items() if status >= 500)
    yield Figure(f"5xx in {CALLS:,} calls from {CLIENTS} clients", errors, limit=0, detail=replies)
    yield Figure("Runs, all in the ledger and the audit log", done.runs)
    yield Figure("Counted executions, each exactly once", done.executions)
    yield _by_the_clock("Time", [done.seconds])


def _started_again(stack):
    assert stack.stop() == 0, stack.output
    return _timed(stack.start)


def _edit(stack, number):
    (stack.project / "skills/convert-time/handler.py").write_text(_HANDLER.format(number))
    call = partial(stack.call, "convert-time", {"to_timezone": "UTC"})
    eventually(lambda: call()["result"].get("data") == number)


def _edit_typed(stack, text):
    """`text` is new each time, or the description of an earlier run would be found in the cache."""
    (stack.project / "skills/echo").mkdir(exist_ok=True)
    (stack.project / "skills/echo/handler.py").write_text(TYPED.format(repr(text)))
    call = partial(stack.agent.post, "/v1/skills/echo/runs", json={"input": {"text": ""}})
    eventually(lambda: (call().json().get("result") or {}).get("data") == {"text": text})


def _timed(action):
    began = time.monotonic()
    action()
    return time.monotonic() - began


def _by_the_clock(name, seconds, limit=None):
    return Figure(name, median(seconds), "s", limit, f"load average {os.getloadavg()[0]:.1f}")
