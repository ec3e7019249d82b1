"""What a deploy needs to know of a code skill."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillyard_core.skills.model import Vpc

# Added to a typed skill's own requirements, which may narrow it.
TYPED_REQUIREMENT = "pydantic>=2.10,<3"


@dataclass(frozen=True, kw_only=True)
class Code:
    """What goes into one code skill's function and role."""

    files: dict[str, Path]  # by their path in the bundle: `handler.py`, `_shared/dates.py`; no tests
    requirements: tuple[Path, ...] = ()  # the skill's own, and the shared code's
    statements: tuple[dict[str, Any], ...] = ()  # IAM statements in IAM's own JSON form
    config: dict[str, Any] = field(default_factory=dict)  # `ctx.config`
    memory_mb: int = 256
    vpc: Vpc | None = None
