"""Reads and follows a CloudWatch log group."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from skillyard_core.errors import NotFound

POLL_SECONDS = 1
# A line can arrive after newer ones from another sandbox, so each poll looks back this far.
OVERLAP_MS = 60_000


@dataclass(frozen=True)
class LogEvent:
    time: datetime
    message: str  # as the function wrote it, so not yet safe for a terminal


class LogReader:
    """Remembers its place in one log group."""

    def __init__(self, client: Any, group: str, since: datetime, *, overlap_ms: int = OVERLAP_MS) -> None:
        self._client, self._group, self._overlap_ms = client, group, overlap_ms
        self._start = int(since.timestamp() * 1000)
        self._seen: dict[object, int] = {}

    def new_events(self) -> Iterator[LogEvent]:
        for identity, event in _events(self._client, self._group, self._start):
            if identity not in self._seen:
                self._seen[identity] = event["timestamp"]
                yield LogEvent(datetime.fromtimestamp(event["timestamp"] / 1000, UTC), event["message"].rstrip("\n"))
        self._start = max(self._start, max(self._seen.values(), default=0) - self._overlap_ms)
        self._seen = {identity: moment for identity, moment in self._seen.items() if moment >= self._start}


def read_log(client: Any, group: str, since: datetime, *, follow: bool) -> Iterator[LogEvent]:
    reader = LogReader(client, group, since)
    yield from reader.new_events()
    while follow:
        time.sleep(POLL_SECONDS)
        yield from reader.new_events()


def _events(client: Any, group: str, start: int) -> Iterator[tuple[object, dict[str, Any]]]:
    """Each event with its place among those of its stream and millisecond, which tells equal lines apart."""
    counts: dict[tuple[str, int], int] = {}
    try:
        for page in client.get_paginator("filter_log_events").paginate(logGroupName=group, startTime=start):
            for event in page["events"]:
                moment = (event["logStreamName"], event["timestamp"])
                counts[moment] = counts.get(moment, 0) + 1
                yield (moment, counts[moment]), event
    except client.exceptions.ResourceNotFoundException as error:
        raise NotFound(f"There is no log group {group}. Is that function deployed?") from error
