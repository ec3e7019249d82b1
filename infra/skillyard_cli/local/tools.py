"""The programs that the CLI runs: Node, and pinned tools that it installs once for each user."""

import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from skillyard_core import cache
from skillyard_core.errors import SkillyardError

OLDEST_NODE = 20
# jsii warns of this on every start, though the pinned CDK supports it.
QUIET_JSII = {"JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION": str(OLDEST_NODE)}


def require_node() -> str:
    need = f"The AWS CDK needs Node.js {OLDEST_NODE} or later"
    node = shutil.which("node")
    if node is None:
        raise SkillyardError(f"{need}, and there is no `node` on your PATH. Install it from https://nodejs.org.")
    version = subprocess.run([node, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    major = re.match(r"v(\d+)\.", version)
    if major is None or int(major[1]) < OLDEST_NODE:
        found = f"is {version}" if major else "does not run"
        raise SkillyardError(f"{need}, and {node} {found}. Install a newer one from https://nodejs.org.")
    return node


def installed(name: str, program: str, install: Callable[[Path], None]) -> Path:
    """The path of `program` in the cached folder `name`, which `install` fills if it is not whole."""
    return cache.filled(cache.cache_folder() / name, install, holding=program) / program


def run_installer(what: str, command: Sequence[str | Path]) -> None:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SkillyardError(f"{what} could not be installed. Check your network.\n{result.stderr.strip()}")
