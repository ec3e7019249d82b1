"""Which of the files under `skills/` and `prompts/` make which skills."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillyard_core.files.folders import files_under, is_test
from skillyard_core.files.nodes import Node
from skillyard_core.files.sources import Findings, Source
from skillyard_core.ids import digest_of
from skillyard_core.kinds.code.format import HANDLER, SHARED, CodeFolder, read_code
from skillyard_core.kinds.code.manifest import MANIFEST_NAMES, read_manifest
from skillyard_core.kinds.code.model import Code
from skillyard_core.kinds.instructions.format import read_skill_folder
from skillyard_core.kinds.prompt.format.skills import PROMPTS_NAME, read_prompt_skills
from skillyard_core.skills.model import RESERVED_PREFIX, Skill, is_reserved
from skillyard_core.spelling import quoted

SKILL_FOLDERS = ("skills", "prompts")
INSTRUCTIONS_NAME = "skill.md"


@dataclass
class Layout:
    manifests: dict[Path, list[Path]] = field(default_factory=dict)  # each with the other files of its folder
    instructions: dict[Path, list[Path]] = field(default_factory=dict)  # each SKILL.md, likewise
    markdown: list[Path] = field(default_factory=list)  # may hold `## Skill:` blocks
    shared: list[Path] = field(default_factory=list)


def survey(top: Path, findings: Findings, *, any_markdown: bool) -> Layout:
    layout = Layout()
    files: list[Path] = []
    for path in files_under(top, findings):
        (layout.shared if path.is_relative_to(top / SHARED) else files).append(path)
    manifests, instructions = _skill_folders(files, findings)
    layout.manifests = {path: [] for path in sorted(manifests.values())}
    layout.instructions = {path: [] for path in sorted(instructions.values())}
    for path in files:
        home = next((folder for folder in path.parents if folder in manifests or folder in instructions), None)
        if home in manifests and path != manifests[home]:
            layout.manifests[manifests[home]].append(path)
        if home in instructions and path != instructions[home]:
            layout.instructions[instructions[home]].append(path)
        name = path.name.lower()
        if home and is_test(path.relative_to(home).as_posix()):
            continue
        if name == PROMPTS_NAME or (any_markdown and home is None and name.endswith(".md")):
            layout.markdown.append(path)
        elif home is None and name == HANDLER:
            findings.source(path).warn(1, "has no skill.json beside it, so it is not deployed; add one")
        elif home is None and name.removesuffix(".txt") in (*MANIFEST_NAMES, INSTRUCTIONS_NAME, PROMPTS_NAME):
            findings.source(path).warn(1, "is not read under this name; remove the .txt")
    return layout


def _skill_folders(files: list[Path], findings: Findings) -> tuple[dict[Path, Path], dict[Path, Path]]:
    """Inside a skill's folder, a manifest is only a file of that skill unless a handler stands beside it."""
    manifests: dict[Path, Path] = {}
    instructions: dict[Path, Path] = {}
    present = set(files)
    candidates = [path for path in files if path.name.lower() in (*MANIFEST_NAMES, INSTRUCTIONS_NAME)]
    for path in sorted(candidates, key=lambda path: len(path.parts)):
        folder = path.parent
        outer = next((above for above in folder.parents if above in manifests or above in instructions), None)
        if outer and is_test(path.relative_to(outer).as_posix()):
            continue
        if path.name.lower() == INSTRUCTIONS_NAME:
            if outer:
                findings.source(path).warn(1, f"is only a file of {outer.name}; move it out to make it a skill")
            else:
                instructions[folder] = path
        elif folder in manifests:
            findings.source(path).error(1, f"stands beside {manifests[folder].name}; keep one manifest to a folder")
        elif not outer or folder / HANDLER in present:
            manifests[folder] = path
    return manifests, instructions


@dataclass
class Inventory:
    findings: Findings
    skills: list[Skill] = field(default_factory=list)  # the sound ones
    names: set[str] = field(default_factory=set)  # of broken ones too, so that a pin on one adds no second problem
    code: dict[str, Code] = field(default_factory=dict)
    manifests: dict[str, Node] = field(default_factory=dict)
    blobs: dict[str, Path] = field(default_factory=dict)
    _claims: dict[str, str] = field(default_factory=dict)

    def add_layout(self, top: Path, layout: Layout) -> None:
        shared = read_code(top / SHARED, layout.shared, self.findings)
        for path, files in layout.manifests.items():
            self._add_code_skill(self.findings.source(path), files, shared)
        for path, files in layout.instructions.items():
            self.add_skill_folder(self.findings.source(path), files)
        for path in layout.markdown:
            self.add_prompts(self.findings.source(path), top)

    def add_skill_folder(self, source: Source, files: Sequence[Path]) -> None:
        folder = read_skill_folder(source, files)
        if folder is None:
            self.names.add(source.path.parent.name)
        elif self._claim(folder.skill.name, source, folder.name_line):
            self.skills.append(folder.skill)
            self.blobs |= folder.blobs

    def add_prompts(self, source: Source, top: Path) -> None:
        tops = [top, *(self.findings.root / name for name in SKILL_FOLDERS)]
        for skill, line in read_prompt_skills(source, tops):
            if self._claim(skill.name, source, line):
                self.skills.append(skill)

    def add_manifest(self, source: Source) -> None:
        """A manifest on its own, without its handler."""
        manifest = read_manifest(source)
        if manifest and self._claim(manifest.skill.name, source, manifest.node["name"].line) and manifest.sound:
            self.skills.append(manifest.skill)

    def _add_code_skill(self, source: Source, files: Sequence[Path], shared: CodeFolder) -> None:
        errors = self.findings.errors
        manifest = read_manifest(source)
        own = read_code(source.path.parent, files, self.findings)
        if HANDLER not in own.files:
            source.error(1, f"has no {HANDLER} beside it; add one, in Python, with def execute(ctx):")
        if manifest is None or not manifest.skill.name:
            self.names.add(source.path.parent.name)
            return
        skill = manifest.skill
        if self._claim(skill.name, source, manifest.node["name"].line) and self.findings.errors == errors:
            self.skills.append(replace(skill, digest=digest_of([skill.digest, own.digest, shared.digest])))
            self.manifests[skill.name] = manifest.node
            bundled = own.files | {f"{SHARED}/{name}": path for name, path in shared.files.items()}
            self.code[skill.name] = Code(files=bundled, requirements=own.requirements + shared.requirements)

    def _claim(self, name: str, source: Source, line: int) -> bool:
        """Case is no difference: bundles are folders, and people say these names aloud."""
        self.names.add(name)
        if is_reserved(name.lower()):
            why = f"{RESERVED_PREFIX}… is" if name.lower().startswith(RESERVED_PREFIX) else "it is"
            source.error(line, f"name: {quoted(name)} cannot be used, as {why} reserved for built-in skills; rename it")
        elif taken := self._claims.get(name.lower()):
            source.error(line, f"name: {quoted(name)} is already taken by {taken}; rename one of them")
        else:
            self._claims[name.lower()] = f"{quoted(name)} at {source.name}:{line}"
            return True
        return False
