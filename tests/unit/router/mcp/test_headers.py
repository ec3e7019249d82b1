"""Headers that mirror a tool's arguments."""

import pytest

from skillyard_functions.router.mcp.protocol import RpcError, check_argument_headers

SCHEMA = {"properties": {"open": True, "place": {"properties": {"zone": {"x-mcp-header": "Zone"}}}}}


def check(value, header):
    check_argument_headers(SCHEMA, {"place": {"zone": value}}, {} if header is None else {"mcp-param-zone": header})


@pytest.mark.parametrize(
    ("value", "header"),
    [
        ("eu", "eu"),
        ("", ""),
        ("Zürich", "=?base64?WsO8cmljaA==?="),
        ("=?base64?eA==", "=?base64?eA=="),
        (True, "true"),
        (42, "42.0"),
        (42.0, "42"),
        (2**70 + 1, str(2**70 + 1)),
        (None, None),
    ],
)
def test_a_header_may_spell_its_argument_in_any_of_the_agreed_ways(value, header):
    assert check(value, header) is None


@pytest.mark.parametrize(
    ("value", "header"),
    [
        ("eu", None),
        (None, "eu"),
        ("eu", "EU"),
        ("42", "42.0"),
        (True, "1"),
        (42, "4.2e1"),
        (2**70 + 1, str(2**70)),
        ("x", "=?base64?eA?="),
        ("x", "=?base64?eB==?="),
        ("\ufffd", "=?base64?/w==?="),
        (["eu"], "eu"),
    ],
)
def test_a_header_that_is_missing_or_says_something_else_is_refused(value, header):
    with pytest.raises(RpcError, match=r"Mcp-Param-Zone header must match the body's `arguments\.place\.zone`"):
        check(value, header)
