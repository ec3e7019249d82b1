"""Bundles with esbuild, which is installed when a project first has a TypeScript or JavaScript skill."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from skillyard_infra.bundling import npm
from skillyard_infra.errors import BuildError

# aws4 signs the Node runtime's own requests.
TOOLS = ("esbuild@0.28.2", "aws4@1.13.2")
# The oldest Node that `skillyard dev` runs on. No tsconfig.json is read: one may lie outside what a digest covers.
_OPTIONS = ("--bundle", "--platform=node", "--target=node20", "--tsconfig-raw={}", "--color=false", "--log-level=error")
_PROBLEM = re.compile(r"\[ERROR\] (.*)\n\n {4}(.*):(\d+):\d+:\n")
_UNRESOLVED = re.compile(r'Could not resolve "(.)')


def tools(owner: str) -> Path:
    """The `node_modules` folder that holds them."""
    return npm.tools(TOOLS, owner)


def bundle(arguments: Sequence[str], folder: Path, owner: str, *, node_path: Path | None = None) -> None:
    """Runs esbuild in `folder`. An error names each file, by its path from there, and its line."""
    program = next(tools(owner).glob("@esbuild/*/bin/esbuild"), None)
    if program is None:
        raise BuildError(f"{owner} needs esbuild, and npm installed none for this machine. Is `omit=optional` set?")
    environment = os.environ | {"NODE_PATH": str(node_path or "")}
    result = subprocess.run(
        [program, *arguments, *_OPTIONS],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode:
        problems = _PROBLEM.findall(result.stderr)
        found = [f"{file}:{line}: error: {text}{_advice(text, file)}" for text, file, line in problems]
        raise BuildError("\n".join(found) or f"{owner} could not be bundled.\n{result.stderr.strip()}")


def _advice(problem: str, file: str) -> str:
    if file.startswith("node_modules/"):
        return '; to deploy packages as they are, add "skillyard": {"bundle": false} to package.json'
    if not (unresolved := _UNRESOLVED.match(problem)):
        return ""
    if unresolved[1] in "./":
        return "; only types can be imported from outside the skill's folder and _shared"
    return "; list it under dependencies in the skill's package.json"
