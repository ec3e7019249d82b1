"""Reads `skills.md` into prompt skills. A block that cannot be used is left out with a warning, and the others load."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillyard_core import limits
from skillyard_core.files.forms import name_from
from skillyard_core.files.layout import SKILL_FOLDERS
from skillyard_core.files.sources import Source
from skillyard_core.ids import digest_of, fit_name
from skillyard_core.kinds.inventory import ProjectFiles, Reader
from skillyard_core.kinds.prompt.format.blocks import Block, Line, sections, split_blocks
from skillyard_core.kinds.prompt.format.inputs import read_inputs
from skillyard_core.kinds.prompt.format.jinja import BadTemplate, Macros
from skillyard_core.kinds.prompt.format.template import read_template
from skillyard_core.skills.model import Kind, Skill
from skillyard_core.spelling import quoted

PROMPTS_NAME = "skills.md"


class PromptReader(Reader):
    file_names = (PROMPTS_NAME,)

    def read(self, files: ProjectFiles) -> None:
        """Reads every `skills.md`, and under `prompts/` any Markdown file that is not another skill's."""
        for tree in files.trees:
            loose = set(tree.loose) if tree.top.name == "prompts" else ()
            for path in tree.files:
                if path.name.lower() == PROMPTS_NAME or (path in loose and path.suffix.lower() == ".md"):
                    self._read_file(self.findings.source(path), tree.top)

    def read_alone(self, source: Source) -> bool:
        path = source.path
        if path.suffix.lower() != ".md":
            return False
        self._read_file(source, next((top for top in self._tops() if path.is_relative_to(top)), path.parent))
        if not self.inventory.names and not self.findings.problems:
            source.warn(1, 'holds no skills; name it SKILL.md, or start each skill with a "## Skill:" heading')
        return True

    def _tops(self) -> list[Path]:
        return [self.findings.root / name for name in SKILL_FOLDERS]

    def _read_file(self, source: Source, top: Path) -> None:
        for skill, line in _skills(source, [top, *self._tops()]):
            if self.inventory.claim(skill.name, source, line):
                self.inventory.add(skill)


def _skills(source: Source, tops: Sequence[Path]) -> Iterator[tuple[Skill, int]]:
    """Gives each skill, with its heading's line. The file lies in the first of `tops`, and may import from any."""
    text = source.text(limits.SKILLS_MD_BYTES)
    if text is None:
        return
    preamble, *blocks = split_blocks(text, source.warn)
    if not blocks:
        if source.path.name.lower() == PROMPTS_NAME:
            source.warn(1, 'holds no skills; start each with a heading such as "## Skill: Summarise"')
        return
    macros = Macros(source, tops, "\n".join(line.text for line in preamble.lines))
    folders = source.path.relative_to(tops[0]).parent.parts
    prefix = f"{name_from(folders[0])}__" if folders else ""
    for block in blocks:
        if not block.heading:
            source.warn(block.line, 'this skill is left out: it has no name; write one after "## Skill:"')
        elif skill := _skill(block, prefix, source, macros):
            yield skill, block.line


def _skill(block: Block, prefix: str, source: Source, macros: Macros) -> Skill | None:
    title = unicodedata.normalize("NFC", block.heading)
    inputs, lines = read_inputs(block, source)
    description, instructions = sections(lines)
    description = description or title
    if not any(line.text.strip() for line in instructions):
        source.warn(block.line, "has no instructions, so a call returns its description; add ### Core Instructions")
        instructions = [Line(block.line, description)]

    def warn(index: int, message: str) -> None:
        source.warn(instructions[min(index, len(instructions) - 1)].number, message)

    try:
        content = read_template("\n".join(line.text for line in instructions), inputs.properties, macros, warn)
    except BadTemplate as error:
        warn(error.line, f"the skill {quoted(title)} is left out: {error.cause}")
        return None
    content["untyped"] = inputs.untyped
    name = fit_name(prefix + name_from(title), limits.NAME_LENGTH)
    return Skill(
        name=name,
        kind=Kind.PROMPT,
        title=title,
        description=description,
        input_schema=inputs.schema,
        source=source.name,
        content=content,
        digest=digest_of([name, title, description, inputs.schema, content]),
    )
