"""What goes into a bridge: its settings and, for a stdio server, all that it runs. Lambda downloads nothing."""

import json
import re
import zipfile
from collections.abc import Callable
from configparser import ConfigParser
from pathlib import Path, PurePosixPath

from skillyard_core.kinds.mcp.model import Bridge, Launch, Server
from skillyard_core.kinds.mcp.wire import BUNDLE_FILE, PROJECT_FOLDER, VENDOR_FOLDER, Bundle, Program
from skillyard_core.limits import MIB
from skillyard_infra.bundling import npm, packages
from skillyard_infra.bundling.archives import Archive, Files, cached, files_under, fingerprint
from skillyard_infra.bundling.bundles import FUNCTION
from skillyard_infra.bundling.machines import Machine
from skillyard_infra.bundling.sizes import LAMBDA_BYTES, fitted
from skillyard_infra.errors import BuildError


def bridge_archive(
    server: Server, bridge: Bridge, machine: Machine, layer: Archive, *, warn: Callable[[str], None]
) -> Archive:
    owner, launch = f"{server.source}: the server {server.name}", bridge.launch
    vendor = _python if launch and launch.language == "python" else _node
    base, program = vendor(launch, machine, owner) if launch else (None, None)
    bundle = Bundle(
        name=server.name,
        digest=server.digest,
        terms=server.terms,
        timeout_ms=server.timeout_ms,
        expose=list(server.expose),
        connection=bridge.connection,
        program=program,
    )
    own = {f"{PROJECT_FOLDER}/{name}": path for name, path in launch.files.items()} if launch else {}
    files: Files = {**own, BUNDLE_FILE: json.dumps(bundle).encode()}
    archive = cached(
        fingerprint(files), lambda _: files, base=base and fitted(base, files, layer, owner=owner, warn=warn)
    )
    if (size := archive.unzipped_bytes + layer.unzipped_bytes) > LAMBDA_BYTES:
        raise BuildError(
            f"{owner} is {size / MIB:.0f} MiB with all that it needs, and Lambda takes {LAMBDA_BYTES // MIB}. "
            "Host it elsewhere, and give its url."
        )
    return archive


def _python(launch: Launch, machine: Machine, owner: str) -> tuple[Archive | None, Program]:
    listing = launch.files[launch.requirements] if launch.requirements else None
    wheels = {name: path for name, path in launch.files.items() if name.endswith(".whl")}

    def build(work: Path) -> Files:
        folder = work / VENDOR_FOLDER
        arguments = [f"--requirement={listing.absolute()}"] if listing else list(launch.packages)
        packages.install(arguments, folder, machine, owner=owner, cwd=listing.parent if listing else None)
        packages.compile_bytecode(folder, machine, mounted_at=f"{FUNCTION[1]}/{VENDOR_FOLDER}")
        return files_under(work)

    needs = [launch.packages, fingerprint(wheels), _requirements(listing)]
    recipe = ["python server", needs, machine.fingerprint]
    if launch.script:
        program = Program(kind="python-script", target=f"{PROJECT_FOLDER}/{launch.script}")
        return cached(recipe, build) if listing else None, program
    archive = cached(recipe, build)
    return archive, Program(kind="python-entry-point", target=_entry_point(archive, launch.command or "", owner))


def _requirements(listing: Path | None) -> str | None:
    """Of a script that lists its own, only the comments count, so that an edit to its code installs nothing."""
    lines = listing.read_text(errors="replace").splitlines() if listing else []
    inline = listing is not None and listing.suffix == ".py"
    return "\n".join(line for line in lines if line.startswith("#") or not inline)


def _entry_point(archive: Archive, command: str, owner: str) -> str:
    commands: dict[str, str] = {}
    with zipfile.ZipFile(archive.path) as zipped:
        for name in zipped.namelist():
            if PurePosixPath(name).match(f"{VENDOR_FOLDER}/*.dist-info/entry_points.txt"):
                listed = ConfigParser(delimiters=["="], interpolation=None, strict=False)
                listed.read_string(zipped.read(name).decode())
                commands.update(listed["console_scripts"] if listed.has_section("console_scripts") else {})
    if command.lower() not in commands:
        raise BuildError(
            f"{owner}: its packages have no Python command {command}, but: {', '.join(sorted(commands)) or 'none'}. "
            "Write args: [--from, PACKAGE, COMMAND]."
        )
    return re.sub(r"\[.*|\s", "", commands[command.lower()])


def _node(launch: Launch, machine: Machine, owner: str) -> tuple[Archive | None, Program]:
    runtime, node = npm.runtime(machine, owner)
    if launch.script is None:
        archive = npm.of_packages(launch.packages, VENDOR_FOLDER, machine, owner, base=runtime)
        target = npm.command(archive, VENDOR_FOLDER, launch.packages, launch.command, owner)
        return archive, Program(kind="node", target=target, node=node)
    program = Program(kind="node", target=f"{PROJECT_FOLDER}/{launch.script}", node=node)
    if launch.requirements is None:
        return runtime, program
    place = f"{PROJECT_FOLDER}/{PurePosixPath(launch.requirements).parent}"
    return npm.of_manifest(launch.files[launch.requirements], place, machine, owner, base=runtime), program
