"""Reads secrets' values from the environment and from a project's env file."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from skillyard_core import limits
from skillyard_core.errors import Malformed
from skillyard_core.files.sources import Findings, Source, line_at


def secret_values(
    root: Path, keys: Iterable[str], *, env_file: str | None, environ: Mapping[str, str]
) -> dict[str, str]:
    """The value of each vault key that has one. Raises Malformed for a file that cannot be read."""
    findings = Findings(root)
    # A folder of this name is somebody's virtual environment.
    written = read_env_file(findings.source(root / env_file)) if env_file and (root / env_file).is_file() else {}
    if findings.problems:
        raise Malformed("\n".join(map(str, findings.problems)), code="invalid_env_file")
    found = _by_vault_key(written) | _by_vault_key(environ)
    return {key: found[key.lower()] for key in keys if key.lower() in found}


def _by_vault_key(values: Mapping[str, str]) -> dict[str, str]:
    """Files values under their vault keys. Of two spellings, the one in capitals wins."""
    return {name.lower(): values[name] for name in sorted(values, reverse=True) if values[name]}


def read_env_file(source: Source) -> dict[str, str]:
    bindings = list(parse_stream(io.StringIO(source.text(limits.CONFIG_FILE_BYTES) or "")))
    for binding in bindings:
        if binding.error:
            # The parser counts from the blank lines before a statement. The line itself may hold a secret.
            typed = binding.original.string
            line = binding.original.line + line_at(typed, len(typed) - len(typed.lstrip())) - 1
            source.error(line, "is not NAME=value; look for a missing = or closing quote")
    return {binding.key: binding.value or "" for binding in bindings if binding.key}
