"""Starts a worker in a process group of its own, and stops it with everything it started.

Lambda may refuse to make a process group. The worker then leads a session, or failing that is followed by parentage.
"""

import fcntl
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from skillyard import _wire
from skillyard._runtime import process_table, worker

# A fork spares a second start of Python, but macOS's system libraries do not survive one.
FRESH_INTERPRETER = sys.platform == "darwin"
_START = (
    "import json, sys; sys.path[:], *arguments = json.loads(sys.argv[1]);"
    "from skillyard._runtime.worker import serve; serve(*arguments)"
)
_DESCRIPTORS = 4096


class WorkerProcess:
    """A running worker.

    `requests`, `messages`, `stdout` and `stderr` are this side's ends of its pipes, and never block.
    """

    def __init__(self, root: str, bundle: _wire.Bundle, fresh_interpreter: bool) -> None:
        self._status: int | None = None
        lifeline, self._lifeline = os.pipe()
        self._guard = _fork(0, {0: lifeline}, _guard)
        os.close(lifeline)
        requests, self.requests = os.pipe()
        self.messages, messages = os.pipe()
        self.stdout, stdout = os.pipe()
        self.stderr, stderr = os.pipe()
        nothing = os.open(os.devnull, os.O_RDONLY)
        theirs = {0: nothing, 1: stdout, 2: stderr, worker.REQUESTS: requests, worker.MESSAGES: messages}
        serve = _serve_afresh if fresh_interpreter else worker.serve
        self.pid = _fork(self._guard, theirs, lambda: serve(root, bundle))
        with suppress(BrokenPipeError):
            os.write(self._lifeline, b"%d" % self.pid)
        for descriptor in theirs.values():
            os.close(descriptor)
        for descriptor in (self.requests, self.messages, self.stdout, self.stderr):
            os.set_blocking(descriptor, False)

    def exit_code(self) -> int | None:
        """How the worker ended: None while it runs, and negative for a signal."""
        if self._status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status

    def kill(self) -> None:
        """Stops the worker and all that it started. The pipes stay open, for its last words."""
        _kill_family(self._guard, self.pid, alive=self._status is None)
        if self._status is None:
            self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        _signal(self._guard, signal.SIGKILL)
        os.waitpid(self._guard, 0)

    def close(self) -> None:
        for descriptor in (self.requests, self.messages, self.stdout, self.stderr, self._lifeline):
            os.close(descriptor)


def _fork(group: int, descriptors: dict[int, int], main: Callable[[], None]) -> int:
    """Runs `main` in a child that has only these descriptors, under these numbers."""
    if pid := os.fork():
        with suppress(OSError):  # both sides set the group, so that neither has to wait for the other
            os.setpgid(pid, group)
        return pid
    try:
        _join(group)
        spare = max(descriptors) + 1
        moved = {number: fcntl.fcntl(source, fcntl.F_DUPFD, spare) for number, source in descriptors.items()}
        for number, source in moved.items():
            os.dup2(source, number)
        os.closerange(spare, _DESCRIPTORS)
        main()
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _join(group: int) -> None:
    try:
        os.setpgid(0, group)
    except OSError:
        with suppress(OSError):
            os.setsid()


def _kill_family(guard: int, worker: int, *, alive: bool) -> None:
    """Kills a worker with all that it started.

    A group has its leader's id, so neither of these is the supervisor's own. A dead worker's id may be reused.
    """
    groups, roots = (guard, worker), {worker} if alive else set()
    targets = (*roots, *(-group for group in groups))
    for pid in targets:  # so that nothing forks or is orphaned while the family is listed
        _signal(pid, signal.SIGSTOP)
    for pid in (*process_table.family(groups, roots), *targets):
        _signal(pid, signal.SIGKILL)


def _guard() -> None:
    """Ends the worker when the supervisor dies, even if it is too busy to notice. It is sent the worker's id."""
    sent = b"".join(iter(lambda: os.read(0, 32), b""))
    if sent:
        for pid in (*process_table.family([int(sent)], {int(sent)}), -int(sent)):
            _signal(pid, signal.SIGKILL)
    _signal(-os.getpid(), signal.SIGKILL)


def _serve_afresh(root: str, bundle: _wire.Bundle) -> None:
    os.execv(sys.executable, [sys.executable, "-c", _START, json.dumps([sys.path, root, bundle])])


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
