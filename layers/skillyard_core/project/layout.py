"""Where a project keeps its files, and a word for each file that was meant to be read and is not."""

from collections.abc import Collection
from pathlib import Path

from skillyard_core.files.folders import files_under
from skillyard_core.files.layout import SkillTree
from skillyard_core.files.nodes import Node
from skillyard_core.files.sources import Findings, Source
from skillyard_core.files.yaml_text import read_yaml

YAML_SUFFIXES = (".yaml", ".yml")
_CONFIG_FILES = {"skillyard": "settings", "skills": "MCP servers"}


def config_document(stem: str, findings: Findings) -> Node:
    """Reads `config/<stem>.yaml`. The node has no value if there is no such file, or if it cannot be read."""
    source = _config_file(findings.root, stem, findings)
    document = read_yaml(source) if source else None
    return document or Node(findings.source(findings.root / "config" / f"{stem}.yaml"), 1, None)


def _config_file(root: Path, stem: str, findings: Findings) -> Source | None:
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


def agent_files(findings: Findings) -> list[Source]:
    paths = files_under(findings.root / "agents", findings)
    for path in paths:
        if path.suffix.lower() == ".txt" and Path(path.stem).suffix.lower() in YAML_SUFFIXES:
            findings.source(path).warn(1, "is not read under this name; remove the .txt")
    return [findings.source(path) for path in paths if path.suffix.lower() in YAML_SUFFIXES]


def warn_of_misnamed(tree: SkillTree, names: Collection[str], findings: Findings) -> None:
    """Points out the files of a tree that have nearly one of these names."""
    for path in tree.loose:
        name = path.name.lower()
        if name.endswith(".txt") and name.removesuffix(".txt") in (each.lower() for each in names):
            findings.source(path).warn(1, "is not read under this name; remove the .txt")
