"""Which files of a folder count: not hidden ones, caches or what editors leave, and no link that leads outside."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skillyard_core.files.sources import Findings, is_text

_LITTER = re.compile(
    r"\..*|.*~|#.*#|~\$.*|.*\.(pyc|pyo|swp|swo|bak|orig|rej|tmp)|.*:Zone\.Identifier"
    r"|__pycache__|__MACOSX|node_modules|Thumbs\.db|desktop\.ini",
    re.I | re.S,
)
_DEEPEST = 32

_TEST = re.compile(r"(.*/)?(tests/.*|test_[^/]*\.py|[^/]*_test\.py|conftest\.py)", re.S)


def files_under(folder: Path, findings: Findings) -> list[Path]:
    """In the order of their names, and spelled as they were reached, not as their links resolve."""
    if not os.path.lexists(folder) or not is_inside(folder, findings) or not folder.is_dir():
        return []
    return list(_walk(folder, findings, depth=0, linked=False))


def is_inside(path: Path, findings: Findings) -> bool:
    """Whether a path leads to something in the project. If not, that is reported."""
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(os.path.realpath(findings.root)):
        findings.source(path).error(1, "is a link that leaves the project; copy in what it points to")
    elif not os.path.exists(target):  # noqa: PTH110 (Path.exists raises for some targets)
        findings.source(path).error(1, "is a link to nothing; mend or remove it")
    else:
        return True
    return False


def _walk(folder: Path, findings: Findings, *, depth: int, linked: bool) -> Iterator[Path]:
    for entry in _entries(folder, findings):
        path, link = folder / entry.name, entry.is_symlink()
        if link and not is_inside(path, findings):
            continue
        if entry.is_file():
            yield path
        elif not entry.is_dir():
            findings.source(path).error(1, "is neither a file nor a folder; remove it")
        elif link and (linked or folder.resolve().is_relative_to(path.resolve())):
            findings.source(path).error(1, "is a link back to its own folder, or inside a linked one; remove it")
        elif depth >= _DEEPEST:
            findings.source(path).error(1, f"lies more than {_DEEPEST} folders deep; move it up")
        elif not os.path.lexists(path / "pyvenv.cfg"):
            yield from _walk(path, findings, depth=depth + 1, linked=linked or link)


def _entries(folder: Path, findings: Findings) -> Iterator[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        findings.source(folder).unreadable(error)
        return
    seen: dict[str, str] = {}
    for entry in entries:
        if _LITTER.fullmatch(entry.name):
            continue
        if not is_text(entry.name):
            findings.source(folder / entry.name).error(1, "has a name that is not UTF-8; rename it")
        elif (twin := seen.setdefault(entry.name.lower(), entry.name)) != entry.name:
            findings.source(folder / entry.name).error(1, f"differs from {twin} only in case; rename or remove one")
        else:
            yield entry


def is_test(name: str) -> bool:
    return _TEST.fullmatch(name) is not None
