"""Writes audit events to the ledger table."""

from skillyard_core.audit.model import Event
from skillyard_core.aws.tables import Tables, Write, encode, put


def recording(tables: Tables, event: Event | None) -> list[Write]:
    """The write of an event, if there is one, to commit together with the change that it tells of."""
    return [put(tables.log_address(event.id), {"event": encode(event), **tables.expiry(event.at)})] if event else []


class AuditLog:
    """Records the events that have no change in the tables to go with."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def record(self, event: Event) -> None:
        self._tables.commit(*recording(self._tables, event))
