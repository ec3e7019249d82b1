"""A skill reads the people directory from its table."""

import json

import boto3
import pytest
from moto import mock_aws

from skillyard import Contact, Contacts, _wire
from skillyard._contacts import PeopleTable


@pytest.fixture(scope="module")
def contacts():
    people = [
        {"id": "ada", "name": "Ada King", "emails": ["ada@example.com"], "attributes": {"desk": 1.5}, "later": 1},
        {"id": "gone", "name": "Gone King", "disabled": True},
        *({"id": f"p{number}", "name": "Big", "attributes": {"notes": "x" * 300_000}} for number in range(5)),
    ]
    with mock_aws():
        client = boto3.client("dynamodb")
        client.create_table(
            TableName="people",
            KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
            BillingMode="PAY_PER_REQUEST",
        )
        for person in people:
            item = {"pk": _wire.PEOPLE_PARTITION, "sk": person["id"], "data": json.dumps(person)}
            client.put_item(TableName="people", Item={name: {"S": text} for name, text in item.items()})
        yield Contacts(PeopleTable("people", client))


def test_a_person_is_read_by_id(contacts):
    expected = Contact(id="ada", name="Ada King", emails=("ada@example.com",), attributes={"desk": 1.5})
    assert (contacts.get("ada"), contacts.get("nobody"), contacts.get("x" * 2000)) == (expected, None, None)


def test_a_disabled_person_is_not_a_contact(contacts):
    assert contacts.get("gone") is None
    assert [contact.id for contact in contacts.search("king")] == ["ada"]


def test_a_search_reads_every_page(contacts):
    assert len(contacts.search("big")) == 5
