"""Reads each folder that has a SKILL.md into an instructions skill, with the files that it serves."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skillyard_core import limits
from skillyard_core.files.folders import files_under
from skillyard_core.files.layout import Marker
from skillyard_core.files.skill_md import SkillDocument, read_skill_md
from skillyard_core.files.sources import Source
from skillyard_core.ids import digest_of
from skillyard_core.kinds.inventory import ProjectFiles, Reader
from skillyard_core.skills.inputs import object_schema
from skillyard_core.skills.model import Kind, Skill

_MAIN = "SKILL.md"
_MARKER = Marker(_MAIN, (_MAIN.lower(),))


class InstructionsReader(Reader):
    marker = _MARKER
    file_names = (_MAIN,)

    def read(self, files: ProjectFiles) -> None:
        for tree in files.trees:
            for path, others in tree.folders[_MARKER].items():
                self._read_folder(self.findings.source(path), others)

    def read_alone(self, source: Source) -> bool:
        path = source.path
        if path.name.lower() not in _MARKER.names:
            return False
        self._read_folder(source, [other for other in files_under(path.parent, self.findings) if other != path])
        return True

    def _read_folder(self, source: Source, others: Sequence[Path]) -> None:
        folder, errors = source.path.parent, self.findings.errors
        if source.path.name != _MAIN:
            source.warn(1, f"is served as {_MAIN}, which is how the standard spells it; rename it")
        paths = {_MAIN: source.path} | {path.relative_to(folder).as_posix(): path for path in others}
        files = _files(source, paths)
        text = source.text(limits.SKILL_FOLDER_BYTES) if _MAIN in files else None
        document = None if text is None else read_skill_md(source, text, folder.name)
        if document is None or self.findings.errors != errors:
            self.inventory.names.add(folder.name)
        elif self.inventory.claim(document.name, source, document.name_line):
            self.inventory.add(_skill(source, document, files))
            self.inventory.blobs |= {files[name]["sha256"]: path for name, path in paths.items()}


def _skill(source: Source, document: SkillDocument, files: dict[str, dict[str, Any]]) -> Skill:
    content: dict[str, Any] = {
        "instructions": document.instructions,
        "frontmatter": document.frontmatter,
        "files": files,
    }
    if document.mended or re.search(rb"\r(?!\n)", source.path.read_bytes()):
        content["mended"] = True
    return Skill(
        name=document.name,
        kind=Kind.INSTRUCTIONS,
        description=document.description,
        input_schema=object_schema({}),
        source=source.name,
        content=content,
        digest=digest_of([document.name, files]),
    )


def _files(main: Source, paths: dict[str, Path]) -> dict[str, dict[str, Any]]:
    """Gives each file's hash and size, or nothing if the folder is past a limit."""
    if len(paths) > limits.SKILL_FOLDER_FILES:
        main.error(1, f"its folder has {len(paths):,} files, and the limit is {limits.SKILL_FOLDER_FILES}; remove some")
        return {}
    files: dict[str, dict[str, Any]] = {}
    home, room = main.path.parent.resolve(), limits.SKILL_FOLDER_BYTES
    for name, path in paths.items():
        source = main.findings.source(path)
        if not path.resolve().is_relative_to(home):
            source.error(1, "is reached by a link that leaves the skill's folder; copy in what it points to")
            continue
        try:
            size = path.stat().st_size
            if (room := room - size) < 0:
                limit = limits.SKILL_FOLDER_BYTES // limits.MIB
                main.error(1, f"its folder is larger than the limit of {limit} MiB; remove or shorten some files")
                return {}
            files[name] = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "size": size}
        except OSError as error:
            source.unreadable(error)
    return files
