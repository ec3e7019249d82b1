"""What a deploy tells an MCP server's bridge, and what the platform and the bridge say to each other.

A deploy replaces functions one by one, so either side may be a release ahead: add keys, never change one.
"""

from typing import Any, Literal, NotRequired, TypedDict

from skillyard import _wire
from skillyard_core.ids import digest_of
from skillyard_core.kinds.upstream.wire import Connection

# In the function's archive.
BUNDLE_FILE = "skillyard-bridge.json"
PROJECT_FOLDER = "project"  # the project's files that the server needs, under their own paths
VENDOR_FOLDER = "vendor"  # packages from a registry

# What a server may take to start and shake hands, on top of a call's own timeout.
START_SECONDS = 30
# After a timeout, a bridge still has to stop its child and deliver the reply.
SPARE_SECONDS = 10
DISCOVERY_SECONDS = 60
# The codes that blame the server, not a tool. With the first, the request was never sent; with the others, it was.
UNAVAILABLE = "upstream_unavailable"
LOST = "upstream_lost"
TIMEOUT = "timeout"
# An error with one of those codes is a reason, and then one of these.
NOTHING_RAN = " Nothing ran."
NOT_ANSWERED = " The answer was not sent; what the tool did before it asked still stands."
MAY_HAVE_RUN = " It may have done its work: check before you call it again."


class Program(TypedDict):
    """What a stdio server's process runs. Paths are relative to the archive."""

    kind: Literal["python-script", "python-entry-point", "node"]
    target: str
    node: NotRequired[str]


class Bundle(TypedDict):
    name: str
    digest: str
    terms: str
    timeout_ms: int
    expose: list[str]
    connection: Connection
    program: Program | None


class Binding(TypedDict):
    """A skill's `content`: what its bridge must know to call it."""

    digest: str  # the server's
    terms: str
    definition: NotRequired[str]  # a fingerprint of the tool or prompt as it was listed
    fixed: NotRequired[dict[str, bool]]  # the fixed inputs that it gets, and whether each is text to it
    known_inputs: NotRequired[list[str]]  # if no others are accepted
    mirrored: NotRequired[bool]  # whether inputs also travel as HTTP headers
    resources: NotRequired[list[dict[str, Any]]]
    templates: NotRequired[list[dict[str, Any]]]


class CallRequest(TypedDict):
    action: Literal["call"]
    run_id: str
    method: str
    name: str
    input: dict[str, Any]
    plan: Binding
    approved: bool
    capabilities: dict[str, Any]
    responses: dict[str, Any] | None
    state: str | None
    upload: _wire.Upload
    tokens: NotRequired[dict[str, str]]  # by connection
    holder: NotRequired[str]  # with tokens: differs from person to person, and so keeps their sessions apart


class Asked(TypedDict):
    requests: dict[str, Any]
    upstream_state: str | None
    token: str


class Reply(TypedDict):
    status: Literal["done", "stale", "input_required", "unknown"]
    result: NotRequired[dict[str, Any] | Asked]


class DiscoverRequest(TypedDict):
    action: Literal["discover"]
    seconds: float
    tokens: NotRequired[dict[str, str]]


class Offer(TypedDict):
    """Every page of what a server lists, in MCP's own shapes, with secrets taken out."""

    tools: list[Any]
    prompts: NotRequired[list[Any]]
    resources: NotRequired[list[Any]]
    templates: NotRequired[list[Any]]
    completes: NotRequired[bool]


class Discovered(TypedDict):
    """An offer, or the reason why there is none."""

    offer: NotRequired[Offer]
    protocol_version: NotRequired[str | None]
    reason: NotRequired[str]


def fingerprint(definition: dict[str, Any]) -> str:
    """Hashes a listed tool or prompt. Icons and `_meta` may change with every listing, and nobody approves them."""
    return digest_of({key: value for key, value in definition.items() if key not in ("icons", "_meta")})
