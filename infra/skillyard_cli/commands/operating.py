"""`skillyard doctor`, `sync`, `logs` and `audit`: the commands that look after a running deployment."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from skillyard_cli import connections, output
from skillyard_cli.options import AsJson, Cursor, Limit, Stage, moment

if TYPE_CHECKING:
    from skillyard.client import AuditRecord, Server


_AUDIT_HEADERS = ("when", "who", "action", "target", "details")
_OF_A_RUN = ("version", "decision", "decided_by", "damaged", "decided_at", "reason")


def doctor(
    smoke: Annotated[
        bool, typer.Option("--smoke", help="Also try a call, a secret, an approval and MCP, and clean up.")
    ] = False,
    stage: Stage = None,
    as_json: AsJson = False,
) -> None:
    """Name what is wrong with a project or deployment, and the mend."""
    from skillyard_cli.doctor.examination import examine

    findings = []
    for finding in examine(stage, smoke=smoke):
        findings.append(finding)
        if not as_json:
            output.verdict(finding.severity, f"{finding.check}: {finding.message}")
    severities = [finding.severity for finding in findings]
    if as_json:
        output.print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        output.say(", ".join(output.count(severities.count(each), each) for each in ("error", "warning")) + ".")
    if "error" in severities:
        raise typer.Exit(1)


def sync(
    server: Annotated[str | None, typer.Argument(help="Only this server.")] = None,
    stage: Stage = None,
    as_json: AsJson = False,
) -> None:
    """Ask the MCP servers for their tools now. Exits 1 unless all are healthy."""
    servers = connections.client(stage).servers.sync(server)
    if as_json:
        output.print_json({"items": servers, "next_cursor": None})
    elif servers:
        _describe_servers(servers)
    else:
        output.note("No MCP server is deployed. Add one to config/skills.yaml.")
    if any(each["status"] != "healthy" for each in servers):
        raise typer.Exit(1)


def _describe_servers(servers: list["Server"]) -> None:
    rows = [(each["name"], each["status"], len(each["skills"]), each["protocol_version"]) for each in servers]
    output.table(("server", "status", "skills", "revision"), rows)
    for each in servers:
        if each["reason"]:
            output.verdict("error", f"{each['name']}: {each['reason']}")
        for note in each["notes"]:
            output.verdict("warning", f"{each['name']}: {note}")


def logs(
    of: Annotated[
        str,
        typer.Argument(
            help="A skill, a server, a run's id, or router, workflow, registrar, events, embedder or policies."
        ),
    ] = "router",
    since: Annotated[str | None, typer.Option(help="A span such as 15m or 2d, or a time. By default, 1h.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines.")] = False,
    stage: Stage = None,
    as_json: AsJson = False,
) -> None:
    """Print what a skill or a run logged. Needs AWS credentials."""
    from skillyard_cli.log_view import show

    start = moment("--since", since, spans="ago") if since is not None else None
    show(of, stage, start, follow=follow, as_json=as_json)


def audit(limit: Limit = 50, cursor: Cursor = None, stage: Stage = None, as_json: AsJson = False) -> None:
    """List who called, decided and changed what, newest first."""
    records = connections.client(stage).audit()
    output.listing(
        records, _AUDIT_HEADERS, _audit_row, as_json=as_json, limit=limit, cursor=cursor, empty="Nothing has happened."
    )


def _audit_row(record: "AuditRecord") -> Sequence[object]:
    actor, details = record["actor"], record["details"]
    who = output.who(actor["agent"], actor["person"], actor["space"]) or actor["key_id"] or "(AWS credentials)"
    is_run = record["action"].startswith("run.")
    said = [
        f"{name}={output.readable_json(value, indent=None)}"
        for name, value in details.items()
        if value not in (None, []) and (name in _OF_A_RUN or not is_run)
    ]
    summary = " ".join([record["id"], *said] if is_run else said)
    return output.when(record["at"]), who, record["action"], record["target"], summary
