"""A project's folder into a Project. Bad files never raise: each fault becomes a Problem."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from skillyard_core.deployment.format import AgentFile, read_agent
from skillyard_core.deployment.model import DEFAULT_AGENT, DEFAULT_STAGE, Agent
from skillyard_core.files.folders import files_under
from skillyard_core.files.nodes import Node
from skillyard_core.files.sources import Findings, Source
from skillyard_core.files.yaml_text import read_yaml
from skillyard_core.ids import digest_of
from skillyard_core.kinds.code.model import Code
from skillyard_core.kinds.mcp.format.servers import ServerEntry, read_servers
from skillyard_core.project.inventory import Inventory, survey
from skillyard_core.project.model import Project, Release
from skillyard_core.project.policies import check_taught_settings, read_policies
from skillyard_core.project.settings import Configuration, configure, stage_names
from skillyard_core.skills.format import code_settings_for, rules_for
from skillyard_core.skills.model import RESERVED_NAMES, RESERVED_PREFIX, Kind, Skill
from skillyard_core.spelling import nearest, quoted, suggestion

YAML_SUFFIXES = (".yaml", ".yml")
_CONFIG_FILES = {"skillyard": "settings", "skills": "MCP servers"}


def load_project(root: Path, stage: str | None = None, *, every_stage: bool = False) -> Project:
    """With `every_stage`, the problems of all listed stages are reported as well."""
    root = Path(os.path.realpath(root))
    findings = Findings(root)
    if not root.is_dir():
        findings.add("error", str(root), 1, "is not a folder; name a project's folder")
    inventory = Inventory(findings)
    for top in (root / "skills", root / "prompts"):
        inventory.add_layout(top, survey(top, findings, any_markdown=top.name == "prompts"))
    servers_file = _config_file(root, "skills", findings)
    servers = read_servers(servers_file) if servers_file else []
    agents = _agents(root, inventory, servers)
    document = _settings_document(root, findings)
    configuration = _configured(document, stage or DEFAULT_STAGE, inventory, servers)
    for other in stage_names(document) if every_stage else ():
        _configured(document, other, inventory, servers)
    code = {each.name: _code(each, inventory, configuration) for each in inventory.skills if each.kind is Kind.CODE}
    skills = tuple(_ruled(skill, code.get(skill.name), configuration) for skill in inventory.skills)
    rules = tuple((entry.pattern, entry.rules) for entry in configuration.rule_entries if entry.rules)
    ruled = tuple(replace(entry.server, rules=rules) for entry in servers if entry.sound)
    settings, policies = read_policies(configuration, findings)
    return Project(
        root=root,
        release=Release(settings=settings, agents=agents, skills=skills, servers=ruled),
        target=configuration.target,
        code=code,
        bridges={entry.server.name: entry.bridge for entry in servers if entry.sound},
        policies=policies,
        blobs=inventory.blobs,
        problems=findings.problems,
    )


def note_mcp_servers(source: Source) -> None:
    read_servers(source)


def _code(skill: Skill, inventory: Inventory, configuration: Configuration) -> Code:
    statements = tuple(each for name in skill.permissions for each in configuration.permissions.get(name, ()))
    settings = code_settings_for(skill.name, configuration.rule_entries)
    return replace(inventory.code[skill.name], statements=statements, **settings)


def _ruled(skill: Skill, code: Code | None, configuration: Configuration) -> Skill:
    digest = digest_of([skill.digest, code.statements]) if code else skill.digest
    return replace(skill, digest=digest, rules=rules_for(skill.name, configuration.rule_entries))


def _config_file(root: Path, stem: str, findings: Findings) -> Source | None:
    """These hold approval rules, so a file with nearly the right name is never passed over in silence."""
    found: list[Source] = []
    for path in files_under(root / "config", findings):
        name, source = path.name.lower(), findings.source(path)
        if path.parent != root / "config":
            continue
        if name in (stem + suffix for suffix in YAML_SUFFIXES):
            found.append(source)
        elif name.startswith(f"{stem}."):
            source.warn(1, f"is not read; {_CONFIG_FILES[stem]} are in config/{stem}.yaml")
    for extra in found[1:]:
        extra.error(1, f"stands beside {found[0].name}; keep one of them")
    return found[0] if found else None


def _settings_document(root: Path, findings: Findings) -> Node:
    source = _config_file(root, "skillyard", findings)
    document = read_yaml(source) if source else None
    return document or Node(findings.source(root / "config" / "skillyard.yaml"), 1, None)


def _configured(document: Node, stage: str, inventory: Inventory, servers: Sequence[ServerEntry]) -> Configuration:
    configuration = configure(document, stage)
    for entry in configuration.rule_entries:
        _warn_unless_matched(entry.node, entry.pattern, inventory.names, servers)
    for name, manifest in inventory.manifests.items():
        for item in (*manifest["secrets"].items(), *manifest["install"]["requires_secrets"].items()):
            if item.value.lower() in configuration.settings.platform_secrets:
                item.error(f"{quoted(item.value)} belongs to a notification channel; give {name} a key of its own")
    for server in servers:
        for key in sorted(configuration.settings.platform_secrets.intersection(server.server.secrets)):
            server.node.error(f"the secret {quoted(key)} belongs to the platform; give the server a key of its own")
    check_taught_settings(configuration, [*inventory.names, *(entry.server.prefix for entry in servers)])
    return configuration


def _agents(root: Path, inventory: Inventory, servers: Sequence[ServerEntry]) -> tuple[Agent, ...]:
    paths = files_under(root / "agents", inventory.findings)
    sources = [inventory.findings.source(path) for path in paths if path.suffix.lower() in YAML_SUFFIXES]
    for path in paths:
        if path.suffix.lower() == ".txt" and Path(path.stem).suffix.lower() in YAML_SUFFIXES:
            inventory.findings.source(path).warn(1, "is not read under this name; remove the .txt")
    files: dict[str, AgentFile] = {}
    for file in filter(None, map(read_agent, sources)):
        first = files.setdefault(file.agent.name.lower(), file)
        if first is not file:
            file.node["name"].error(f"{quoted(file.agent.name)} is taken by {first.node.source.name}; rename one")
        for pin in file.node["pinned_skills"].items():
            if not str(pin.value).startswith(RESERVED_PREFIX):
                _warn_unless_matched(pin, pin.text() or "", inventory.names | RESERVED_NAMES, servers)
    # A broken agent file must not bring in the default agent, which may call everything.
    agents = tuple(file.agent for file in files.values()) if sources else (DEFAULT_AGENT,)
    _check_callers(inventory, [agent.name for agent in agents])
    return agents


def _check_callers(inventory: Inventory, agents: Collection[str]) -> None:
    for manifest in inventory.manifests.values():
        for caller in manifest["allowed_callers"].items():
            if caller.value not in agents:
                caller.warn(f"there is no agent {quoted(caller.value)}; {suggestion(caller.value, agents)}")


def _warn_unless_matched(node: Node, pattern: str, names: Collection[str], servers: Sequence[ServerEntry]) -> None:
    start, *glob = re.split(r"[*?\[]", pattern, maxsplit=1)
    prefixes = [entry.server.prefix for entry in servers]
    if any(start.startswith(prefix) or (glob and prefix.startswith(start)) for prefix in prefixes):
        return  # only discovery knows a server's tools
    if pattern != "*" and pattern not in names and not any(fnmatchcase(name, pattern) for name in names):
        match = nearest(pattern, sorted(names))
        node.warn(f"{quoted(pattern)} matches no skill; " + (f'did you mean "{match}"?' if match else "remove it"))
