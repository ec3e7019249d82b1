"""The people directory, as a skill may read it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from skillyard import _aws, _wire
from skillyard._record import Record

PERMISSION = "contacts:read"


class Contact(Record):
    id: str
    name: str = ""
    emails: tuple[str, ...] = ()
    identities: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    spaces: tuple[str, ...] = ()
    attributes: dict[str, Any] = {}  # noqa: RUF012 - a Record copies its defaults


class Directory(Protocol):
    def get(self, person: str, /) -> Contact | None: ...

    def values(self) -> Iterable[Contact]: ...


class Contacts:
    """Looks people up in the directory, and cannot change it. People who are disabled are not in it."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    def get(self, person: str | None) -> Contact | None:
        """The person with this id. It takes None, so that `get(ctx.caller.person)` always works."""
        return self._directory.get(person) if person else None

    def search(self, query: str, limit: int = 10) -> list[Contact]:
        """People with every word of the query in their id, name, emails or identities, best first."""
        if limit < 1:
            raise ValueError("limit must be at least 1")
        words = _fold(query).split()
        if not words:
            return []
        ranked = [(rank, contact) for contact in self._directory.values() if (rank := _rank(contact, words))]
        ranked.sort(key=lambda pair: (-pair[0], _fold(pair[1].name), pair[1].id))
        return [contact for _, contact in ranked[:limit]]


class PeopleTable:
    def __init__(self, name: str, client: Any = None) -> None:
        self._name = name
        self._given_client = client

    @property
    def _client(self) -> Any:
        return self._given_client or _aws.client("dynamodb")

    def get(self, person: str, /) -> Contact | None:
        if len(person.encode()) > 1024:  # longer than any sort key
            return None
        key = {"pk": {"S": _wire.PEOPLE_PARTITION}, "sk": {"S": person}}
        item = self._client.get_item(TableName=self._name, Key=key, ConsistentRead=True).get("Item")
        return _contact(item) if item else None

    def values(self) -> Iterator[Contact]:
        pages = self._client.get_paginator("query").paginate(
            TableName=self._name,
            KeyConditionExpression="pk = :people",
            ExpressionAttributeValues={":people": {"S": _wire.PEOPLE_PARTITION}},
            ConsistentRead=True,
        )
        return (contact for page in pages for item in page["Items"] if (contact := _contact(item)))


def _contact(item: dict[str, Any]) -> Contact | None:
    try:
        person = json.loads(item["data"]["S"])
        return None if person.get("disabled") else Contact._received(person)
    except (ValueError, KeyError, TypeError, AttributeError):
        return None  # a damaged record must not hide the others, and admins' lists name it


def _rank(contact: Contact, words: list[str]) -> int:
    """Scores a match: 3 for a whole field, 2 for whole words, 1 for parts of words, 0 for none."""
    fields = [_fold(text) for text in (contact.id, contact.name, *contact.emails, *contact.identities)]
    if " ".join(words) in fields:
        return 3
    text = " ".join(fields)
    if set(words) <= set(text.split()):
        return 2
    return int(all(word in text for word in words))


def _fold(text: str) -> str:
    """Drops case and accents, as people do when they type names."""
    import unicodedata

    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if not unicodedata.combining(c))
