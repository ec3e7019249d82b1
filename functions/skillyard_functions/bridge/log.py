"""A bridge's log, with its server's secrets taken out."""

import logging
from collections.abc import Callable

from skillyard._log import Logger
from skillyard._redaction import Redactor


class BridgeLog(logging.Handler):
    """Gives each invocation a logger that redacts, and passes what the SDK logs through it too."""

    def __init__(self, write: Callable[[str], None]) -> None:
        super().__init__()
        self.redactor = Redactor()
        self._write = write
        self.begin("", "")

    def begin(self, server: str, run_id: str) -> None:
        self.logger = Logger(self._write, self.redactor, skill=server, run_id=run_id)

    def emit(self, record: logging.LogRecord) -> None:
        # Without the exception: Pydantic's quote the two ends of a value, and half a secret cannot be recognised.
        self.logger.warning(record.getMessage())
