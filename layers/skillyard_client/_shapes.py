"""The JSON that the API answers with. A newer deployment may add keys."""

from typing import Any, Literal, NotRequired, TypedDict

Kind = Literal["code", "mcp", "api", "prompt", "instructions", "builtin"]
Risk = Literal["none", "low", "medium", "high", "critical"] | int
Role = str  # admin, approver, ceo, or one of the project's own
KeyKind = Literal["personal", "agent", "calling_delegate", "deciding_delegate"]
Status = Literal[
    "pending_approval",
    "running",
    "input_required",
    "succeeded",
    "failed",
    "denied",
    "expired",
    "cancelled",
    "stale",
    "unknown",
]


class Tool(TypedDict):
    name: str
    kind: Kind
    description: str
    input_schema: dict[str, Any]  # as model APIs take it


class Skill(Tool):
    title: str | None
    declared_schema: NotRequired[dict[str, Any]]  # what calls are checked against, if that differs
    outputs: dict[str, Any]
    output_schema: NotRequired[dict[str, Any]]  # of a typed skill's `data`
    version: int
    declared_version: str | None
    digest: str
    action_risk: Risk
    min_score: int
    sensitivity: Literal["normal", "elevated"]
    always_needs_approval: bool
    permissions: list[str]
    secrets: list[str]
    timeout_ms: int
    source: str
    registered_at: str | None
    state: NotRequired[Literal["enabled", "disabled", "needs_secrets"]]  # a past version has neither of these
    missing_secrets: NotRequired[list[str]]


class RunFile(TypedDict):
    name: str
    media_type: str
    size: int
    url: str


class Result(TypedDict):
    success: bool
    data: NotRequired[Any]
    error: NotRequired[str]
    code: NotRequired[str]
    truncated: NotRequired[bool]
    content: NotRequired[list[dict[str, Any]]]
    files: NotRequired[list[RunFile]]


class Need(TypedDict):
    """One thing that a call waits for. Its `rule` is None where the score or the skill's settings ask."""

    rule: str | None
    approvers: list[str]
    quorum: int
    missing: int


class Vote(TypedDict):
    person: str
    decision: Literal["approve", "deny"]
    at: str


class Verdict(TypedDict):
    verdict: Literal["allow", "ask", "deny"]
    rules: list[str]
    reasons: list[str]
    rules_version: str | None


class DryRun(Verdict):
    needs: list[Need]


class After(TypedDict):
    skills: list[str]
    within_seconds: int


class Rule(TypedDict):
    name: str
    skills: list[str]
    agents: list[str]
    when: str | None
    after: After | None
    then: Literal["allow", "ask", "deny"]
    approvers: list[str]
    quorum: int
    editable: list[str]
    reason: str | None


class Used(TypedDict):
    holder: str
    used: float


class Limit(Rule):
    sum: str | None
    max: float
    per: Literal["minute", "hour", "day", "month"]
    by: Literal["caller", "agent", "person", "all"]
    period_started_at: str
    resets_at: str
    used: float  # the most that any one holder has
    holders: list[Used]


class Approval(TypedDict):
    url: str
    expires_at: str
    why: str
    description: str
    risk: Risk
    approvers: list[str]
    needs: list[Need]
    votes: list[Vote]
    editable: list[str]
    corrections: int
    preview: Any  # what the skill's `preview` gave; only those who may decide, and admins, get it
    preview_state: Literal["ready", "truncated", "unavailable", "withheld"] | None
    decision: Literal["approve", "deny"] | None
    decided_by: str | None
    decided_at: str | None
    reason: str | None


class RunCaller(TypedDict):
    agent: str
    person: str | None
    space: str | None


class Question(TypedDict):
    """What an MCP server asks in the middle of a call. `runs.answer` takes the answer."""

    requests: dict[str, Any]  # MCP's `inputRequests`
    state: str
    expires_at: str


class Run(TypedDict):
    id: str
    skill: str
    kind: Kind
    version: int
    status: Status
    result: Result | None  # None until the run has ended
    approval: Approval | None
    input_required: Question | None
    caller: RunCaller
    input: dict[str, Any]
    input_files: NotRequired[list[RunFile]]
    requested_input: dict[str, Any] | None  # what was sent, if an approver has corrected it
    verdict: Verdict | None
    created_at: str
    started_at: str | None
    finished_at: str | None
    damaged: bool  # its stored input or result cannot be read, and is shown empty


class TaughtScope(TypedDict):
    namespace: str
    key: str
    name: str
    label: str
    shared: bool
    read_only: bool
    load_prefix: str | None
    owner: str | None


class ChangedSkill(TypedDict):
    id: str | None
    name: str
    version: int
    mode: Literal["always", "on-demand", "deferred"]
    checksum: str
    live_version: int | None
    latest_version: int
    warnings: list[str]
    description: str | None  # these three are None once the text is no longer kept
    instructions: str | None
    diff: str | None


class TaughtChange(TypedDict):
    action: Literal["create", "publish", "rollback", "set_mode", "remove"]
    scope: TaughtScope
    skills: list[ChangedSkill]


class ReviewedRun(Run):
    """A run as its approver sees it."""

    editable_schema: dict[str, Any]  # of the inputs that an approver may correct
    change: TaughtChange | None


class Me(TypedDict):
    key_id: str
    kind: KeyKind
    person: str | None
    roles: list[Role]
    agent: str | None
    space: str | None
    deployment: str
    stage: str
    agents: list[str]


class Secret(TypedDict):
    key: str
    present: bool
    used_by: list[str]


class Person(TypedDict):
    id: str
    name: str
    emails: list[str]
    identities: list[str]
    roles: list[Role]
    spaces: list[str]
    attributes: dict[str, Any]
    disabled: bool


class Key(TypedDict):
    id: str
    label: str
    kind: KeyKind
    person: str | None
    agent: str | None
    space: str | None
    delegate: bool
    roles: list[Role]
    sign_in: str | None  # the identity, where the key stands for single sign-on
    created_at: str
    expires_at: str | None
    last_used_at: str | None  # noted at most once an hour


class Grant(TypedDict):
    id: str
    person: str | None
    agent: str | None
    client_id: str
    client_name: str  # the client's own word
    redirect_uri: str
    created_at: str
    refreshed_at: str | None
    expires_at: str | None


class Connection(TypedDict):
    name: str
    per: Literal["person", "deployment"]
    scopes: list[str]
    connected: bool
    connected_by: str | None
    connected_at: str | None
    connect_url: str  # it connects only its own person, signed in
    redirect_uri: str  # to register at the provider


class IssuedKey(Key):
    key: str


class Score(TypedDict):
    score: int
    overridden: bool


class Scores(Score):
    agents: dict[str, Score]


class Actor(TypedDict):
    person: str | None
    agent: str | None
    space: str | None
    key_id: str | None


class AuditRecord(TypedDict):
    id: str
    at: str
    action: str
    target: str
    summary: str
    actor: Actor
    details: dict[str, Any]


class SearchStatus(TypedDict):
    semantic: bool
    ranking: Literal["words", "words_and_meaning"]
    reason: str | None


class Server(TypedDict):
    name: str
    transport: Literal["http", "stdio"]
    status: Literal["healthy", "unhealthy", "needs_secrets", "unknown"]
    reason: str | None
    missing_secrets: list[str]
    skills: list[str]
    notes: list[str]
    protocol_version: str | None
    checked_at: str | None
    healthy_at: str | None
