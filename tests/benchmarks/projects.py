"""The projects that are measured: twenty code skills that return their input, among any number of prompt skills."""

import random
from itertools import accumulate
from pathlib import Path

from skillyard_core.project.loader import load_project
from skillyard_infra.bundling.bundles import release_archive
from tests.formats.large import PAPERS, TRADES, VERBS
from tests.infra.projects import write, write_skill

HARMLESS, RISKY = "echo-0", "echo-1"
READS_A_SECRET = "from skillyard import ok\n\ndef execute(ctx):\n    return ok(len(ctx.secret('token')))\n"
TYPED = """\
from skillyard import skill


@skill(risk="none")
def echo(text: str) -> dict[str, str]:
    "Returns its input."
    return {{"text": {}}}
"""

_AGENT = "name: assistant\npinned_skills: ['echo-*']\nallow_discovery: true\n"
_IN_A_FILE = 50
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = random.Random(0).sample([a + b + c for a in _SYLLABLES for b in _SYLLABLES for c in "lmnrt"], 20_000)
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_PROMPT = """\
## Skill: {name}
<!-- VALIDATION_METADATA: [{{"name": "notes"}}] -->
### Description
{description}

### Core Instructions
```text
[system]
{description}
[user]
{{{{ notes }}}}
```

---

"""


def write_project(root, skills=20):
    write(root, {"agents/assistant.yaml": _AGENT})
    for name in (f"echo-{number}" for number in range(20)):
        write_skill(root, name, inputs={"text": "string"}, action_risk="low" if name == RISKY else "none")
    chance = random.Random(1)
    prompts = [
        _PROMPT.format(name=f"{_phrase(chance, 0)} {number}", description=_phrase(chance, 15))
        for number in range(skills - 20)
    ]
    starts = range(0, len(prompts), _IN_A_FILE)
    return write(root, {f"prompts/{at}/skills.md": "".join(prompts[at : at + _IN_A_FILE]) for at in starts})


def queries(count):
    chance = random.Random(2)
    return [_phrase(chance, 2) for _ in range(count)]


def build(event, _context):
    """A deploy's own work on a catalog, as a handler, so that it can be measured as the functions are."""
    project = load_project(Path(event["project"]))
    assert not project.errors, project.errors
    return str(release_archive(project).path)


def _phrase(chance, more):
    """Three words that a tenth of all skills have each, and `more` that are as unevenly common as a language's."""
    common = [chance.choice(words) for words in (VERBS, TRADES, PAPERS)]
    return " ".join(common + chance.choices(_WORDS, cum_weights=_ZIPF, k=more))
