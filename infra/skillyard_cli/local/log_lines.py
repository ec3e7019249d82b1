"""Which of the functions' log lines `dev` shows, and how they read."""

import json
import re
from typing import Any

_LAMBDAS_OWN = re.compile(r"(START|END|REPORT) RequestId: ")
_QUIET_LEVELS = ("DEBUG", "INFO")
# Said by the line's place, or of no use at a terminal.
_LEFT_OUT = re.compile(r"level|message|skill|timestamp|location|service|cold_start|function_\w+|xray_trace_id")
_TRACEBACKS = ("traceback", "exception")


def skill_line(function: str, line: str) -> str | None:
    if _LAMBDAS_OWN.match(line):
        return None
    record = _record(line)
    return _described(str(record.get("skill", function)), record) if record else f"[{function}] {line}"


def platform_line(function: str, line: str) -> str | None:
    """Approval links, and whatever went wrong. The rest is there for `skillyard logs`."""
    record = _record(line)
    if record is None:
        return None if _LAMBDAS_OWN.match(line) or not line.strip() else f"[{function}] {line}"
    if record.get("metric") == "ApprovalsRequested":
        return f"{record.get('skill')} waits for approval: {record.get('url')}"
    return None if record.get("level", "INFO") in _QUIET_LEVELS else _described(function, record)


def emulator_line(line: str) -> str | None:
    """A function that cannot start has no log of its own."""
    _, found, error = line.partition(" ERROR [lambda] ")
    return f"[emulator] {error.rstrip()}" if found else None


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) and ("message" in record or "_aws" in record) else None


def _described(source: str, record: dict[str, Any]) -> str:
    fields = [
        f"{name}={value if name == 'run_id' else json.dumps(value, ensure_ascii=False)}"
        for name, value in record.items()
        if not _LEFT_OUT.fullmatch(name) and name not in (*_TRACEBACKS, "stack_trace")
    ]
    head = " ".join([f"[{source}]", str(record.get("level", "INFO")), str(record.get("message")), *fields])
    text = "\n".join([head, *(str(record[name]).rstrip() for name in _TRACEBACKS if name in record)])
    return text.replace("\n", "\n    ")  # so that no line of a skill's can pass for one of ours
