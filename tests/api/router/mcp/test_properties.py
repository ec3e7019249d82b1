"""Whatever is sent, the answer is JSON-RPC that the official schemas take, and never a fault of ours."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mcp_types.methods import validate_server_result

from tests.mcp_clients import REVISIONS, WITH_TASKS, Wire

CORE = [
    *("initialize", "ping", "server/discover", "completion/complete", "tools/list", "tools/call"),
    *("prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read"),
]
EXTENSIONS = ["skills/list", "skills/get", "resources/directory/read", "tasks/get", "tasks/update", "tasks/cancel"]
NAMES = ["echo", "route", "SearchDatabase", "release", "call_skill", "load_skill", "get_run", "search_skills"]

text = st.text(max_size=12) | st.sampled_from(["", "\0", "x" * 3_000, "é" * 600, "{{ 7 * 7 }}", "run_0.0"])
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2), max_leaves=4
)


def mostly(sound):
    """Sound values get past the first checks, and so reach the later ones."""
    return st.integers(0, 5).flatmap(lambda roll: sound if roll < 5 else values)


names = st.sampled_from(NAMES) | text
uris = st.builds("skill://{}/{}".format, names, st.sampled_from(["SKILL.md", "notes", "%ff"]) | text) | text
inputs = st.sampled_from(["text", "region", "search_query", "limit", "name", "input", "file", "id", "query"])
params = st.fixed_dictionaries(
    {
        "name": mostly(names),
        "uri": mostly(uris),
        "taskId": mostly(text),
        "protocolVersion": mostly(st.sampled_from(REVISIONS)),
        "ref": mostly(
            st.fixed_dictionaries({"type": st.sampled_from(["ref/prompt", "ref/resource"]), "name": names, "uri": uris})
        ),
        "argument": mostly(st.fixed_dictionaries({"name": inputs, "value": text})),
        "arguments": mostly(st.dictionaries(inputs, mostly(names), max_size=2)),
    }
)
rare = st.dictionaries(
    st.sampled_from(["cursor", "_meta", "requestState", "inputResponses", "context"]), values, max_size=1
)
sharing = settings(max_examples=250, suppress_health_check=list(HealthCheck))


def assert_answered(reply):
    assert reply.status_code < 500, reply.text
    if reply.status_code != 202:
        for answer in reply.json() if isinstance(reply.json(), list) else [reply.json()]:
            assert set(answer) in ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"})
            assert "router's log" not in str(answer)


@sharing
@given(
    st.sampled_from(CORE + EXTENSIONS + ["tools/call"] * 5), params, rare, st.sampled_from(REVISIONS[:2]), st.booleans()
)
def test_any_params_get_a_valid_result_or_an_error(yard, method, params, more, revision, tasks):
    reply = Wire(yard.agent, revision, capabilities=WITH_TASKS if tasks else {}).post(method, params | more)

    assert_answered(reply)
    if "result" in reply.json() and method in CORE:
        validate_server_result(method, revision, reply.json()["result"])


messages = st.fixed_dictionaries(
    {"jsonrpc": mostly(st.just("2.0")), "method": mostly(st.sampled_from(CORE))},
    optional={"id": mostly(st.integers()), "params": mostly(rare)},
)
headers = st.dictionaries(
    st.sampled_from(["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-session-id", "skillyard-space", "accept"]),
    st.sampled_from([*REVISIONS, *CORE]) | st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=12),
    max_size=2,
)


@settings(sharing, max_examples=120)
@given(messages | st.lists(mostly(messages), max_size=3) | values | st.binary(max_size=30), headers)
def test_any_body_with_any_headers_gets_an_answer(yard, body, headers):
    sent = {"content": body} if isinstance(body, bytes) else {"json": body}

    assert_answered(yard.agent.post("/mcp", headers=headers, **sent))
