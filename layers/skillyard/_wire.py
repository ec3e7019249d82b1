"""What the platform and a skill's function say to each other. Internal.

A deploy replaces functions one by one, so either side may be a release ahead: add keys, never change one.
"""

from typing import Any, Literal, NotRequired, TypedDict

BUNDLE_FILE = "skillyard-bundle.json"
SECRET_PREFIX_VARIABLE = "SKILLYARD_SECRET_PREFIX"
PEOPLE_TABLE_VARIABLE = "SKILLYARD_PEOPLE_TABLE"
# The people table holds {"pk": PEOPLE_PARTITION, "sk": id, "data": the person as JSON text}.
PEOPLE_PARTITION = "PERSON"


class Bundle(TypedDict):
    """BUNDLE_FILE, beside the handler: what the function knows about itself."""

    name: str
    digest: str
    terms: str
    timeout_ms: int
    secrets: list[str]
    permissions: list[str]


class Caller(TypedDict):
    person: str | None
    roles: list[str]
    agent: str
    space: str | None


class Persona(TypedDict):
    display_name: str | None
    title: str | None
    email_signature: str | None


class Upload(TypedDict):
    """Where to leave a late reply.

    A reply that is ready at or after `after` (epoch seconds) is also PUT to `url`: nobody may be listening.
    """

    url: str
    after: float


class Invocation(TypedDict):
    run_id: str
    input: dict[str, Any]
    caller: Caller
    agent_persona: Persona | None
    self_email: str | None
    terms: str  # what the gate judged; a function with other terms refuses
    digest: str
    approved: bool  # a function with another digest refuses an approved run
    upload: Upload


class Result(TypedDict):
    success: bool
    data: NotRequired[Any]
    error: NotRequired[str]
    code: NotRequired[str]
    truncated: NotRequired[bool]


class Reply(TypedDict):
    """A function's answer.

    `stale` says that the handler never started. It stands outside the result, so no handler can claim it.
    """

    status: Literal["done", "stale"]
    result: NotRequired[Result]
