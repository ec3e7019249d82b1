"""Holds a worker to its time and memory, and replaces one that did not end a call well."""

import os
import signal
import time
from collections.abc import Callable
from typing import Any

from skillyard import _wire
from skillyard._execution import failure, timed_out
from skillyard._log import Logger
from skillyard._redaction import Redactor
from skillyard._runtime import process_table, worker
from skillyard._runtime.conversation import Conversation
from skillyard._runtime.process import FRESH_INTERPRETER, WorkerProcess

TICK_SECONDS = 0.05
PREPARE_SECONDS = 5  # Lambda starts over if initialising takes ten
# The rest is this process's, which has to outlive the worker.
MEMORY_SHARE = 0.95


class Supervisor:
    """Runs calls in a worker, one at a time. It has no threads: it forks, and Lambda freezes it between calls."""

    def __init__(
        self,
        root: str,
        bundle: _wire.Bundle,
        memory_mb: int,
        write: Callable[[str], None],
        *,
        fresh_interpreter: bool = FRESH_INTERPRETER,
    ) -> None:
        self.bundle = bundle
        self._root = root
        self._memory_mb = memory_mb
        self._write = write
        self._fresh_interpreter = fresh_interpreter
        self._redactor = Redactor()
        self._warm: tuple[WorkerProcess, Conversation] | None = None

    def logger(self, run_id: str) -> Logger:
        return Logger(self._write, self._redactor, skill=self.bundle["name"], run_id=run_id)

    def prepare(self) -> None:
        """Starts the worker, and has it load what reading a secret takes, which a call's timeout would else pay for."""
        self._ready_worker()
        if self.bundle["secrets"]:
            request: Any = {"run_id": "starting", worker.PREPARE: True}
            self.run(request, time.monotonic() + PREPARE_SECONDS)

    def run(self, event: _wire.Invocation, latest: float) -> _wire.Result:
        """Runs one call. `latest` is on the monotonic clock, and binds even if the skill's timeout would allow more."""
        log = self.logger(event["run_id"])
        self._redactor.add_tokens(event.get("tokens", {}).values())
        process, conversation = self._ready_worker()
        conversation.begin(event, log)
        timeout = _wire.PREVIEW_SECONDS if event.get("action") == "preview" else self.bundle["timeout_ms"] / 1000
        try:
            result = self._watch(process, conversation, timeout, latest)
        except BaseException:
            self.stop()
            raise
        if result.get("code") in ("timeout", "crashed", "out_of_memory"):
            self.stop()
            log.error(result["error"], code=result["code"])
        else:
            conversation.finish()
        return result

    def stop(self) -> None:
        if self._warm:
            (process, conversation), self._warm = self._warm, None
            process.kill()
            conversation.finish()
            process.close()

    def _ready_worker(self) -> tuple[WorkerProcess, Conversation]:
        if self._warm and self._warm[0].exit_code() is not None:
            self.stop()
        if self._warm is None:
            process = WorkerProcess(self._root, self.bundle, self._fresh_interpreter)
            self._warm = (process, Conversation(process, self._redactor, self._write))
        return self._warm

    def _watch(self, process: WorkerProcess, conversation: Conversation, timeout: float, latest: float) -> _wire.Result:
        weighed = time.monotonic()
        deadline = min(latest, weighed + _wire.LOAD_SECONDS + timeout)
        while True:
            exit_code = process.exit_code()  # before the exchange, so that a result sent while dying still counts
            conversation.exchange(TICK_SECONDS if exit_code is None else 0)
            now = time.monotonic()
            if conversation.result is not None:
                return conversation.result
            if exit_code is not None:
                return self._death(exit_code)
            if conversation.loaded:
                deadline = min(deadline, now + timeout)
            if now >= deadline:
                os.kill(process.pid, worker.SHOW_STACK)
                time.sleep(TICK_SECONDS)
                return timed_out(timeout)
            if now - weighed >= TICK_SECONDS:
                weighed = now
                if process_table.resident_bytes(process.pid) > self._memory_mb * 2**20 * MEMORY_SHARE:
                    return failure("out_of_memory", f"The skill was stopped: it used up its {self._memory_mb} MB.")

    def _death(self, exit_code: int) -> _wire.Result:
        if exit_code == -signal.SIGKILL:  # how the kernel frees memory
            return failure("out_of_memory", f"The skill was killed, most likely for using up its {self._memory_mb} MB.")
        cause = f"exit status {exit_code}" if exit_code >= 0 else signal.strsignal(-exit_code)
        return failure("crashed", f"The skill ended without a result ({cause}).")
