"""Where a project keeps its files, and a warning for each file that was meant to be read and is not.

Such a file may hold an agent's pins or a rule for approval. It is known by its name, or by what only such a file says.
"""

import os
import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from skillyard_core import limits
from skillyard_core.files.folders import files_under
from skillyard_core.files.layout import SKILL_FOLDERS, SkillTree
from skillyard_core.files.nodes import Node
from skillyard_core.files.sources import Findings, Source
from skillyard_core.files.yaml_text import read_yaml

FOLDERS = (*SKILL_FOLDERS, "agents", "config")
YAML_SUFFIXES = (".yaml", ".yml")

_AGENT = "an agent is a .yaml file in agents/"
_SETTINGS = "settings are in config/skillyard.yaml"
_SERVERS = "APIs and MCP servers are in config/skills.yaml"
_MANIFEST = "a manifest is a skill.json in the skill's own folder under skills/"
_INSTRUCTIONS = "instructions are a SKILL.md in the skill's own folder under skills/"
_PROMPTS = "prompts are in a skills.md under skills/, or in any .md file under prompts/"
_DATA = r"(?s).*\.(ya?ml?|ymal|json[c5]?|toml)(\.txt)?|[^.]*"
# By a file's name in lower case.
_NAMES = {
    r"\.?(ski?ll?s?[-_]?yards?)(\.[\w-]+)?\.(ya?ml|json|toml)(\.txt)?": _SETTINGS,
    r"(skills|mcp[-_]servers)(\.[\w-]+)?\.ya?ml(\.txt)?": _SERVERS,
    r"skills\.md(\.txt)?": _PROMPTS,
    r"skill\.md(\.txt)?": _INSTRUCTIONS,
    r"skill\.(json|ya?ml)(\.txt)?": _MANIFEST,
    r"\.env\.txt": "secrets are in .env; remove the .txt",
}
# By a file's name, and a line in it.
_SIGNS = (
    (_DATA, r'^[\s{-]*+"?(pinned_skills|allow_discovery)"?\s*+[:=]', _AGENT),
    (_DATA, r"^mcp_servers:|^(servers|apis):(?=(?s:.*)action_risk)", _SERVERS),
    (_DATA, r'^\s*+"action_risk"\s*+:', _MANIFEST),
    (_DATA, r"^(approvals|self_email|autonomy):|^\s++(approval: always|approvers: \[)", _SETTINGS),
)
_MARKDOWN = r"(?s)(?!readme\.).*\.(md|markdown|mdx|txt)"
_PROMPT_SIGN = (_MARKDOWN, r"(?i)^ {0,3}##[ \t]*+Skill[ \t]*+:", _PROMPTS)
_INSTRUCTIONS_SIGN = (_MARKDOWN, r"\A\s*+---\s*+^(?=(?s:.*?)^name:)(?=(?s:.*?)^description:)", _INSTRUCTIONS)
_NEAR_FOLDERS = {"skill": "skills", "prompt": "prompts", "agent": "agents"}
_NEAR_FOLDERS |= dict.fromkeys(("configs", "conf", "configuration", "settings"), "config")


def config_document(stem: str, findings: Findings) -> Node:
    """Reads `config/<stem>.yaml`. The node has no value if there is no such file, or if it cannot be read."""
    folder = findings.root / "config"
    found = [findings.source(path) for path in files_under(folder, findings) if _is_config(path, folder, stem)]
    for extra in found[1:]:
        extra.error(1, f"stands beside {found[0].name}; keep one of them")
    document = read_yaml(found[0]) if found else None
    return document or Node(findings.source(folder / f"{stem}.yaml"), 1, None)


def agent_files(findings: Findings) -> list[Source]:
    """Lists the YAML files under `agents/`, and warns of others that look like agents."""
    sources = []
    for source in map(findings.source, files_under(findings.root / "agents", findings)):
        name = source.path.name.lower()
        if name.endswith(YAML_SUFFIXES):
            sources.append(source)
        elif ("." in name and re.fullmatch(_DATA, name)) or _says(source.path, (*_SIGNS, _INSTRUCTIONS_SIGN)):
            _say(source, _AGENT)
    return sources


def warn_of_misplaced(findings: Findings) -> None:
    """Points out what lies at the project's root, or in `config/`, and belongs elsewhere."""
    root, config = findings.root, findings.root / "config"
    for path in _children(root):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some targets)
            _warn_of_folder(path, findings)
        elif path.name == "policies.py" and "skillyard" in _start(path):
            _say(findings.source(path), "policies are in config/policies.py")
        elif not path.name.lower().endswith("mcp.json"):  # a client's own
            _say(findings.source(path), _place_of(path))
    for path in files_under(config, findings):
        if not any(_is_config(path, config, stem) for stem in ("skillyard", "skills")):
            _say(findings.source(path), _place_of(path) or _place_in_config(path.name.lower()))
    for folder in (config, root / "skills", root / "agents"):
        if os.path.isfile(folder / ".env"):  # noqa: PTH113
            _say(findings.source(folder / ".env"), "secrets are in the .env at the project's root")


def warn_of_misnamed(tree: SkillTree, names: Collection[str], findings: Findings) -> None:
    """Points out the files of a tree that are in no skill's folder, and were meant to make a skill."""
    by_lower = {name.lower(): name for name in names}
    linked = {main.resolve() for folders in tree.folders.values() for main in folders if main.is_symlink()}
    for path in tree.hidden:
        if path.name.lower() in by_lower:
            findings.source(path).warn(1, "is not read, as it is in a hidden folder; to deploy it, move it out")
    for path in tree.loose:
        name, source = path.name.lower(), findings.source(path)
        if name in by_lower or (linked and path.resolve() in linked):
            continue
        if name.removesuffix(".txt") in by_lower:
            source.warn(1, "is not read under this name; remove the .txt")
        elif name.endswith((".zip", ".skill")):
            _say(source, "unpack it into a folder here")
        elif tree.top.name == "prompts" and name.endswith(".md"):
            if not _says(path, [_PROMPT_SIGN]):
                _say(source, _says(path, [_INSTRUCTIONS_SIGN]))
        elif place := _says(path, [_PROMPT_SIGN, _INSTRUCTIONS_SIGN]) or _place_of(path):
            _say(source, place)
        elif near := get_close_matches(name, by_lower, n=1, cutoff=0.9):
            source.warn(1, f"is not read under this name; did you mean {by_lower[near[0]]}?")


def _is_config(path: Path, folder: Path, stem: str) -> bool:
    return path.parent == folder and path.name.lower() in (stem + suffix for suffix in YAML_SUFFIXES)


def _warn_of_folder(folder: Path, findings: Findings) -> None:
    """Warns of a folder with nearly a right name, if it holds something of ours. Others may have such a folder too."""
    name = folder.name.strip().lower()
    meant = _NEAR_FOLDERS.get(name) or next(iter(get_close_matches(name, FOLDERS, n=1, cutoff=0.8)), None)
    if meant is None or folder.name in FOLDERS or name.startswith((".", "_")):
        return
    paths = files_under(folder, Findings(findings.root))
    if name == meant and paths:
        findings.source(folder).warn(1, f"is not read where case counts, as on Linux; rename it to {meant}")
    elif any(_place_of(path) or _says(path, [_PROMPT_SIGN]) or _is_agent(path, meant) for path in paths):
        findings.source(folder).warn(1, f"is not read; move its files to {meant}/")


def _is_agent(path: Path, meant: str) -> bool:
    return meant == "agents" and path.suffix.lower() in YAML_SUFFIXES


def _place_of(path: Path) -> str | None:
    """Says where a file belongs, if it looks like one of a project's."""
    named = (place for pattern, place in _NAMES.items() if re.fullmatch(pattern, path.name.lower()))
    return _says(path, _SIGNS) or next(named, None)


def _place_in_config(name: str) -> str | None:
    stem = name.partition(".")[0]
    if stem in ("skills", "servers", "mcp") and not name.endswith(".py"):
        return _SERVERS
    return _SETTINGS if get_close_matches(stem, ["skillyard"], cutoff=0.8) and not name.endswith(".py") else None


def _says(path: Path, signs: Iterable[tuple[str, str, str]]) -> str | None:
    fitting = [(line, place) for name, line, place in signs if re.fullmatch(name, path.name.lower())]
    text = _start(path) if fitting else ""
    return next((place for line, place in fitting if re.search(line, text, re.M)), None)


def _start(path: Path) -> str:
    """Gives a file's first lines. It is not ours, so nothing about it is a problem."""
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(limits.MIB // 128)
    except OSError:
        return ""


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _say(source: Source, place: str | None) -> None:
    if place:
        source.warn(1, f"is not read; {place}")
