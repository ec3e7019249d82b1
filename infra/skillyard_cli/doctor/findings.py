"""What a check says, and how one that cannot be made is reported."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from skillyard_cli import output
from skillyard_cli.errors import explained

Severity = Literal["ok", "warning", "error"]
Verdicts = Iterator[tuple[Severity, str]]

_MOST_NAMED = 5


class Finding(NamedTuple):
    severity: Severity
    check: str
    message: str


def findings_of(
    check: str, verdicts: Callable[[], Iterable[tuple[Severity, str]]], *, if_refused: Severity = "error"
) -> Iterator[Finding]:
    """One check that fails hides none of the others."""
    try:
        for severity, message in verdicts():
            yield Finding(severity, check, message)
    except Exception as error:
        line = explained(error)
        if line is None:
            raise
        yield Finding(if_refused, check, line if if_refused == "error" else f"Not checked. {line}")


def report(found: Iterable[Finding], *, as_json: bool = False) -> bool:
    """Prints findings as they come, and says whether none was an error."""
    findings = []
    for finding in found:
        findings.append(finding)
        if not as_json:
            output.verdict(finding.severity, f"{finding.check}: {finding.message}")
    severities = [finding.severity for finding in findings]
    if as_json:
        output.print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        output.say(", ".join(output.count(severities.count(each), each) for each in ("error", "warning")) + ".")
    return "error" not in severities


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
