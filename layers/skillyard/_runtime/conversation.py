"""One call's traffic with a worker: the request in; its result, log and printed output out."""

import json
import os
import select
from collections.abc import Callable
from contextlib import suppress

from skillyard import _wire
from skillyard._log import Logger
from skillyard._redaction import Redactor
from skillyard._runtime.output import Output
from skillyard._runtime.process import WorkerProcess

# As much as a pipe can hold, so that one read empties it.
_PIPE_BYTES = 1024 * 1024


class Conversation:
    """Exchanges one call with a worker. It never blocks for longer than it is told, whatever the worker does."""

    def __init__(self, process: WorkerProcess, redactor: Redactor, write: Callable[[str], None]) -> None:
        self.result: _wire.Result | None = None
        self.loaded = False
        self._process = process
        self._redactor = redactor
        self._write = write
        self._open = [process.stdout, process.stderr, process.messages]
        self._unsent = memoryview(b"")
        self._unread = b""
        self._outputs: dict[int, Output] = {}

    def begin(self, event: _wire.Invocation, log: Logger) -> None:
        self.result, self.loaded = None, False
        request = {key: value for key, value in event.items() if key != "upload"}
        self._unsent = memoryview(json.dumps(request).encode() + b"\n")
        self._outputs = {
            self._process.stdout: Output(self._redactor, lambda line: log.info(line, stream="stdout")),
            self._process.stderr: Output(self._redactor, lambda line: log.warning(line, stream="stderr")),
        }

    def exchange(self, seconds: float) -> None:
        if select.select(self._open, [self._process.requests] if self._unsent else [], [], seconds) != ([], [], []):
            self._send()
            self._receive()

    def finish(self) -> None:
        self._receive()
        for output in self._outputs.values():
            output.finish()

    def _send(self) -> None:
        try:
            if self._unsent:
                self._unsent = self._unsent[os.write(self._process.requests, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent = memoryview(b"")

    def _receive(self) -> None:
        # A secret is announced before it can be printed. So read output first, and log it after the announcements.
        printed = [(output, self._read(descriptor)) for descriptor, output in self._outputs.items()]
        *lines, self._unread = (self._unread + self._read(self._process.messages)).split(b"\n")
        for line in lines:
            with suppress(ValueError):  # garbled by processes that the handler forked
                self._accept(json.loads(line))
        for output, chunk in printed:
            output.feed(chunk)

    def _accept(self, message: object) -> None:
        match message:
            case {"secret": secret}:
                self._redactor.add(secret)
            case {"log": line}:
                self._write(line)
            case {"loaded": True}:
                self.loaded = True
            case {"result": result}:
                self.result = result

    def _read(self, descriptor: int) -> bytes:
        try:
            chunk = os.read(descriptor, _PIPE_BYTES)
        except BlockingIOError:
            return b""
        if not chunk and descriptor in self._open:
            self._open.remove(descriptor)
        return chunk
