"""Reads the servers of `config/skills.yaml` into MCP servers and their bridges."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from skillyard_core import limits
from skillyard_core.files import forms
from skillyard_core.files.nodes import Form, Node, present
from skillyard_core.ids import digest_of
from skillyard_core.kinds.inventory import Inventory, ProjectFiles, Reader, Stage
from skillyard_core.kinds.mcp.format.launch import fingerprints, read_launch
from skillyard_core.kinds.mcp.format.values import Values
from skillyard_core.kinds.mcp.model import Bridge, Exposure, Launch, Server, Transport
from skillyard_core.kinds.mcp.wire import Connection
from skillyard_core.skills.format import read_risk, read_vpc
from skillyard_core.skills.model import RESERVED_PREFIX
from skillyard_core.spelling import quoted

_LISTS = ("mcp_servers", "servers")
_RULES = ("action_risk", "sensitivity", "permissions", "prefix", "tools", "expose", "fixed_inputs")
_COMMON = ("name", "transport", *_RULES, "timeout_ms", "memory_mb", "vpc")
_OWN_KEYS: dict[Transport, tuple[str, ...]] = {"http": ("url", "headers"), "stdio": ("command", "args", "env", "files")}
_TRANSPORTS: dict[str, Transport] = {"http": "http", "stdio": "stdio", "sse": "http", "streamable-http": "http"}
_EXPOSURES: tuple[Exposure, ...] = ("prompts", "resources")
# Half of a skill's name, so that the tool's own is still there to read.
_NAME = Form(r"[A-Za-z0-9_-]{1,32}", "1 to 32 of A-Z, a-z, 0-9, _ and -")
_PREFIX = Form(r"[A-Za-z0-9_-]{0,34}", 'up to 34 of A-Z, a-z, 0-9, _ and -, or "" for none')


@dataclass(frozen=True)
class ServerEntry:
    server: Server
    bridge: Bridge
    node: Node
    sound: bool


class ServerReader(Reader):
    """It adds no skills: those are discovered after the deploy."""

    sections = _LISTS

    def __init__(self, inventory: Inventory) -> None:
        super().__init__(inventory)
        self._entries: dict[str, ServerEntry] = {}  # broken ones too, so that a pin on their tools is no second problem

    def read(self, files: ProjectFiles) -> None:
        for key, node in (each for name in _LISTS for each in _listed(files.declarations[name])):
            entry = _entry(node, key)
            first = self._entries.setdefault(entry.server.name.lower(), entry)
            if first is entry:
                self.inventory.prefixes.append(entry.server.prefix)
            elif entry.server.name:
                node["name"].error(f"{quoted(entry.server.name)} is taken by line {first.node.line}; rename one")

    def check(self, stage: Stage) -> None:
        for entry in self._entries.values():
            for key in sorted(stage.settings.platform_secrets.intersection(entry.server.secrets)):
                entry.node.error(f"the secret {quoted(key)} belongs to the platform; give the server a key of its own")

    def apply(self, stage: Stage) -> None:
        """Gives each server all of the settings' rules, since its skills' names are not known yet."""
        rules = tuple((entry.pattern, entry.rules) for entry in stage.rule_entries if entry.rules)
        for entry in self._entries.values():
            if entry.sound:
                self.inventory.build(entry.server.name, replace(entry.server, rules=rules))
                self.inventory.build(entry.server.name, entry.bridge)


def _listed(node: Node) -> list[tuple[str | None, Node]]:
    """Reads a list, or servers under their names, as MCP clients' own files have them."""
    if isinstance(node.value, dict) and all(isinstance(child.value, dict) for child in node.value.values()):
        return list(node.entries().items())
    items = [item for item in node.items() if item.require("fill it in or remove it")]
    for item in items:
        if not isinstance(item.value, dict):
            item.error("must be a server, with lines such as name: github and url: https://…")
    return [(None, item) for item in items if isinstance(item.value, dict)]


def _entry(node: Node, key: str | None) -> ServerEntry:
    errors = node.source.findings.errors
    node.only((*_COMMON, *_OWN_KEYS["http"], *_OWN_KEYS["stdio"]))
    name, transport = _name(node, key), _transport(node)
    values = Values(name)
    launch, args = read_launch(node, values) if transport == "stdio" else (None, [])
    connection = Connection(
        url=values.url(node["url"]) if transport == "http" else None,
        headers=values.headers(node["headers"]),
        args=args,
        env=values.environment(node["env"]),
        files=values.files(node["files"], beside=launch.files if launch else ()),
        fixed_inputs={input: values.json(value) for input, value in node["fixed_inputs"].entries().items()},
        secret_keys=sorted(values.secret_keys),
        setting_keys=sorted(values.setting_keys),
    )
    node["action_risk"].require("add a line such as action_risk: high")
    server = Server(
        name=name,
        transport=transport,
        prefix=_prefix(node, name),
        risk=read_risk(node["action_risk"]),
        source=node.source.name,
        digest=_digest(connection, launch, node),
        elevated=node["sensitivity"].choice(("normal", "elevated")) == "elevated",
        permissions=node["permissions"].texts(forms.WORD),
        expose=_exposed(node["expose"]),
        fixed_inputs=tuple(connection["fixed_inputs"]),
        secrets=tuple(sorted(values.keys)),
        **present(timeout_ms=_timeout(node["timeout_ms"])),
        **_tools(node["tools"]),
    )
    function = present(memory_mb=node["memory_mb"].integer(128, 10_240), vpc=read_vpc(node["vpc"]))
    bridge = Bridge(
        connection=connection, launch=launch, variables=values.variables, literals=values.literals, **function
    )
    return ServerEntry(server, bridge, node, node.source.findings.errors == errors)


def _name(node: Node, key: str | None) -> str:
    if key is None or node["name"].given:
        node["name"].require("add a line such as name: github")
        return node["name"].text(_NAME) or ""
    if not _NAME.fits(key):
        node.error(f"a server's name must be {_NAME.words}")
    return key


def _transport(node: Node) -> Transport:
    named = node["transport"].choice(_TRANSPORTS)
    transport = _TRANSPORTS[named] if named else "stdio" if node["command"].given else "http"
    for other, keys in _OWN_KEYS.items():
        for key in keys:
            if other != transport and node[key].given:
                node[key].error(f"is for transport: {other}, and this server's is {transport}; remove one of them")
    return transport


def _prefix(node: Node, name: str) -> str:
    given = node["prefix"].text(_PREFIX)
    prefix = f"{name}__" if given is None else given
    if prefix.lower().startswith(RESERVED_PREFIX):
        node["prefix"].error(f"{RESERVED_PREFIX}… is reserved for built-in skills; give the server another prefix")
    return prefix


def _exposed(node: Node) -> tuple[Exposure, ...]:
    named = {item.choice(("tools", *_EXPOSURES)) for item in node.items()}
    return tuple(exposure for exposure in _EXPOSURES if exposure in named)


def _timeout(node: Node) -> int | None:
    timeout = node.integer(1, limits.MAX_TIMEOUT_MS)
    if timeout is not None and timeout < 100:
        node.warn(f"is in milliseconds; for {timeout} seconds, write {timeout * 1000}")
    return timeout


def _tools(node: Node) -> dict[str, Any]:
    if node.given and not isinstance(node.value, dict):
        node.error("must hold allow, deny or risk; to offer only some tools, write tools: {allow: [a, b]}")
        return {}
    node.only(("allow", "deny", "risk"))
    # A key with nothing after it must not lift the bound that its author began to set.
    bounded = "allow" in (node.value or {})
    if bounded:
        node["allow"].require("list the tools to offer, write [] for none, or remove the key")
    risks = {name: risk for name, risk in node["risk"].entries().items() if risk.require("give it a risk")}
    return {
        "allow": node["allow"].texts(forms.WORD) if bounded else ("*",),
        "deny": node["deny"].texts(forms.WORD),
        "risks": {name: read_risk(risk) for name, risk in risks.items()},
    }


def _digest(connection: Connection, launch: Launch | None, node: Node) -> str:
    program = asdict(launch) | {"files": fingerprints(launch.files, node.source.findings)} if launch else None
    return digest_of([connection, program])
