"""A function fetches the files of its input, and posts those of its result, over plain HTTP."""

from email import message_from_bytes

import pytest

from tests.loopback import Listener


@pytest.fixture
def bucket():
    with Listener() as listener:
        yield listener


def slots(bucket, count=20):
    return [{"url": f"{bucket.url}/slot", "fields": {"key": f"files/{n}", "policy": "cA=="}} for n in range(count)]


def forms(bucket):
    posts = [
        f"Content-Type: {each.headers['content-type']}\r\n\r\n".encode() + each.body for each in bucket.at("/slot")
    ]
    return [
        [(part.get_param("name", header="content-disposition"), part.get_payload(decode=True)) for part in parts]
        for parts in (message_from_bytes(post).get_payload() for post in posts)
    ]


def test_a_file_is_fetched_only_when_it_is_read_and_a_result_s_files_go_to_their_slots(function, bucket):
    about = {"name": "a.txt", "media_type": "text/plain", "size": 4}
    given = [about | {"path": ["docs", n], "get": f"{bucket.url}/{n}"} for n in range(2)]
    source = """
from skillyard import File
first, second = ctx.input["docs"]
return ok([first.text(), second.size], files=[first, File('"é".png', b"\\x89\\0\\xff")])"""

    reply = function.invoke(input={"source": source, "docs": ["url", "url"]}, files=given, file_slots=slots(bucket))

    made = {"name": '"é".png', "media_type": "image/png", "size": 3}
    assert reply["result"] == {"success": True, "data": ['"ok"', 4], "files": [about, made]}
    assert (len(bucket.at("/0")), len(bucket.at("/1"))) == (1, 0)
    assert forms(bucket) == [
        [("key", b"files/0"), ("policy", b"cA=="), ("file", b'"ok"')],
        [("key", b"files/1"), ("policy", b"cA=="), ("file", b"\x89\0\xff")],
    ]


def test_a_file_that_cannot_be_stored_fails_the_call_and_says_that_the_work_was_done(function, bucket):
    source = "from skillyard import File\nreturn ok(files=[File('a.csv', 'a')])"
    bucket.answers["/slot"] = lambda _: (403, "no")

    refused = function.run(source, file_slots=slots(bucket))

    assert (
        refused["error"]
        == "OSError: The skill did its work, but 'a.csv' could not be stored: HTTP Error 403: Forbidden"
    )
    assert function.run(source)["code"] == "invalid_result"
