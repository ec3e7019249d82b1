"""Receipts of notifications in the ledger table, and the queue of those that must be tried again."""

from contextlib import suppress
from datetime import timedelta
from functools import cached_property

from skillyard_core.aws.clients import Aws, aws_errors
from skillyard_core.aws.names import TTL_ATTRIBUTE, Names
from skillyard_core.aws.tables import ABSENT, Address, Expression, Refused, Tables, encode, put
from skillyard_core.clock import Clock
from skillyard_core.notifications.model import Delivery, Receipt

ATTEMPTS = 11  # from the queue; then it is a dead letter
DEAD_LETTERS_KEPT = timedelta(days=14)
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 5, 900


def retry_queue(names: Names) -> str:
    return f"{names.prefix}retries"


class Deliveries:
    def __init__(self, aws: Aws, tables: Tables, names: Names, clock: Clock) -> None:
        self._aws = aws
        self._tables = tables
        self._names = names
        self._clock = clock

    def receipt(self, delivery: Delivery) -> Receipt | None:
        item = self._tables.get(self._address(delivery))
        return item["receipt"] if item else None

    def sent(self, delivery: Delivery) -> None:
        self._note(delivery, "sent")

    def postpone(self, delivery: Delivery) -> None:
        with aws_errors("its queue"):
            self._aws.client("sqs").send_message(
                QueueUrl=self._queue, MessageBody=encode(delivery), DelaySeconds=_FIRST_PAUSE_SECONDS
            )
        with suppress(Refused):  # the queue was quicker
            self._note(delivery, "postponed", ABSENT)

    def back_off(self, handle: str, attempts: int) -> None:
        """Delays a queued message, each time for twice as long as before."""
        seconds = min(_FIRST_PAUSE_SECONDS * 2**attempts, _LONGEST_PAUSE_SECONDS)
        with aws_errors("its queue"):
            self._aws.client("sqs").change_message_visibility(
                QueueUrl=self._queue, ReceiptHandle=handle, VisibilityTimeout=seconds
            )

    @cached_property
    def _queue(self) -> str:
        return str(self._aws.client("sqs").get_queue_url(QueueName=retry_queue(self._names))["QueueUrl"])

    def _note(self, delivery: Delivery, receipt: Receipt, only_if: Expression | None = None) -> None:
        expiry = int((self._clock.now() + DEAD_LETTERS_KEPT).timestamp())
        self._tables.commit(put(self._address(delivery), {"receipt": receipt, TTL_ATTRIBUTE: expiry}, only_if))

    def _address(self, delivery: Delivery) -> Address:
        return Address(self._tables.ledger, f"TOLD#{delivery.run_id}", f"{delivery.topic}#{delivery.channel}")
