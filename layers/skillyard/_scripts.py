"""Runs a TypeScript or JavaScript handler for `skillyard.testing`, bundled and supervised as a deploy would have it.

It needs the platform, which no skill's layer holds.
"""

import json
import subprocess
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skillyard import _wire
from skillyard._contacts import Contact
from skillyard._context import SkillContext
from skillyard._files import File
from skillyard_core.files.folders import dot_files, listing
from skillyard_core.files.layout import SHARED
from skillyard_core.files.sources import Findings
from skillyard_core.kinds.code.scripts import read_scripts
from skillyard_infra.bundling import node, npm
from skillyard_infra.bundling.machines import Machine

_DAY_SECONDS = 24 * 3600
_SPARE_SECONDS = 60


def run_script(
    handler: Path,
    manifest: Mapping[str, Any],
    ctx: SkillContext,
    *,
    vault: Mapping[str, str],
    people: Iterable[Contact],
    seconds: float,
    preview: bool,
) -> _wire.Result:
    """Gives a handler what `ctx` would give one in Python. Its log goes to standard error."""
    name = manifest.get("name", handler.parent.name)
    seconds = min(seconds, _DAY_SECONDS)  # JSON has no infinity
    given: list[tuple[list[str | int], File]] = []
    event = {
        "run_id": ctx.run_id,
        "input": _without_files(ctx.input, [], given),
        "files": [{"path": at, "name": f.name, "media_type": f.media_type, "size": f.size} for at, f in given],
        "caller": vars(ctx.caller),
        "agent_persona": ctx.agent_persona and vars(ctx.agent_persona),
        "self_email": ctx.self_email,
        "tokens": ctx._tokens,
    }
    request = {
        "event": event | ({"action": "preview"} if preview else {}),
        "bundle": {
            "name": name,
            "secrets": [key.lower() for key in manifest.get("secrets", ())],
            "permissions": manifest.get("permissions", ()),
            "config": ctx.config,
        },
        "seconds": seconds,
        "vault": vault,
        "people": [vars(person) for person in people],
        "contents": [b64encode(file.content).decode() for _, file in given],
    }
    with tempfile.TemporaryDirectory() as root:
        unpack(handler, Path(root))
        node.testing_entry(name).unpack(Path(root))
        command = [npm.program("node", name), f"{node.RUNTIME_FOLDER}/testing.js"]
        # Node cannot exit while a thread is stuck in native code.
        patience = seconds + _SPARE_SECONDS
        sent = json.dumps(request).encode()
        ran = subprocess.run(command, cwd=root, input=sent, stdout=subprocess.PIPE, check=True, timeout=patience)
    answer = json.loads(ran.stdout)
    result: _wire.Result = answer["result"]
    if "files" in result:
        pairs = zip(result["files"], answer["stored"], strict=True)
        files: Any = [File(about["name"], b64decode(content), about.get("media_type")) for about, content in pairs]
        result["files"] = files
    return result


def unpack(handler: Path, root: Path) -> None:
    """Fills `root` with the code of the handler's function."""
    folder = handler.parent
    top = next((above for above in folder.parents if (above / SHARED).is_dir()), folder.parent)
    findings = Findings(top.parent)
    shared = {path.relative_to(top / SHARED).as_posix(): path for path in _files(top / SHARED, findings)}
    code = read_scripts(handler, _files(folder, findings), shared, findings).code
    if findings.errors:
        raise ValueError("\n".join(map(str, findings.problems)))
    node.function_code(code, {}, Machine.host(), folder.name, warn=lambda _: None).unpack(root)


def _files(folder: Path, findings: Findings) -> list[Path]:
    found = listing(folder, findings)
    return found.files + dot_files(found.hidden, folder, findings)


def _without_files(value: Any, path: list[str | int], found: list[tuple[list[str | int], File]]) -> Any:
    if isinstance(value, File):
        found.append((path, value))
        return None
    if isinstance(value, dict):
        return {key: _without_files(item, [*path, key], found) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_files(item, [*path, index], found) for index, item in enumerate(value)]
    return value
