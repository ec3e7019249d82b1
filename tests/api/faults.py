"""Puts a fault at each AWS request of a scenario in turn."""

from contextlib import suppress
from itertools import count

from botocore.exceptions import ReadTimeoutError

from skillyard_core.errors import SkillyardError
from tests.api.cloud import aws_error


class Crash(BaseException):
    """The function's process is gone, so nothing in it gets to clean up."""


def crash_before(service, operation, send):
    raise Crash


def crash_after(service, operation, send):
    with suppress(Exception):
        send()
    raise Crash


def throttled(service, operation, send):
    raise aws_error("TooManyRequestsException" if service == "lambda" else "ThrottlingException", 429)


def reply_lost(service, operation, send):
    with suppress(Exception):
        send()
    raise ReadTimeoutError(endpoint_url=service)


def sent_twice(service, operation, send):
    """botocore's retry after a lost reply. It never repeats an invoke, and DynamoDB knows a repeated transaction."""
    if service != "lambda" and operation != "TransactWriteItems":
        send()
    return send()


FAULTS = [crash_before, crash_after, throttled, reply_lost, sent_twice]


def each_request(yard, fault, scenario, *, prepare=lambda name: None):
    """Runs `scenario(name)` with the fault at its first request, then its second, and so on. Yields each name."""
    for position in count():
        name, seen = f"try-{position}", count()

        def hook(service, operation, request, send, position=position, seen=seen):
            return fault(service, operation, send) if next(seen) == position else send()

        prepare(name)
        yard.cloud.hooks.append(hook)
        try:
            scenario(name)
        finally:
            yard.cloud.hooks.remove(hook)
        yield name
        if next(seen) <= position:
            assert position > 1, "the scenario made no request to put a fault at"
            return


def persist(yard, step):
    """As a client or Lambda itself would: tries again after a crash, or a refusal that says to."""
    for _ in range(3):
        try:
            reply = step()
        except (Crash, SkillyardError):
            yard.platform = yard.cold_start()
            continue
        status = getattr(reply, "status_code", 200)
        assert status != 500, reply.text
        if status not in (429, 503):
            return reply
    raise AssertionError("one fault, and three tries were not enough")
