"""Installs Node packages for a machine, and the Node that Lambda's Python runtime lacks. No package's code is run."""

import hashlib
import json
import os
import posixpath
import re
import shutil
import subprocess
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from skillyard_core import cache
from skillyard_core.ids import digest_of
from skillyard_infra.bundling.archives import Archive, Files, cached, files_under, fingerprint
from skillyard_infra.bundling.machines import Machine
from skillyard_infra.errors import BuildError

NODE_VERSION = "22.24.0"
# Of the program in npm's node-linux-CPU, so that a registry cannot hand out another.
NODE_SHA256 = {
    "arm64": "1c6d564647e74cc38562d7d7b163a7bd81261a67a2adbe2b535129f0b560a7a4",
    "x64": "72e21d4997cdf1d1b4046a02d2d8556a5efae6d1d734d077674bc6b1e83a117e",
}
NODE_FILE = "runtime/node"
KEPT_SECONDS = 30 * 24 * 3600  # since an install was last used
# Nothing reads source maps there, and npm's own record names the registry that it used.
_UNUSED = re.compile(r".*\.[cm]?[jt]s\.map|(.*/)?\.package-lock\.json")


def runtime(machine: Machine, owner: str) -> tuple[Archive | None, str]:
    """The archive that holds Node, and its path there. This machine has a Node of its own."""
    if machine.platform is None:
        return None, program("node", owner)
    if machine.python == "3.11":
        raise BuildError(f"{owner} needs Node, which Lambda's Python 3.11 is too old a system for. Use 3.12 or later.")
    cpu = _cpu(machine)

    def build(work: Path) -> Files:
        _npm(["pack", f"node-linux-{cpu}@{NODE_VERSION}"], work, owner)
        node, licence = work / "node", work / "LICENSE"
        with tarfile.open(next(work.glob("*.tgz"))) as package:
            for name, path in (("package/bin/node", node), ("package/LICENSE", licence)):
                member = package.extractfile(name)
                path.write_bytes(member.read() if member else b"")
        if hashlib.sha256(node.read_bytes()).hexdigest() != NODE_SHA256[cpu]:
            raise BuildError(f"{owner}: your npm registry's node-linux-{cpu} is not the one that Skillyard pins.")
        node.chmod(0o755)
        return {NODE_FILE: node, f"{NODE_FILE}.LICENSE": licence}

    return cached(["node", NODE_SHA256[cpu]], build), NODE_FILE


def of_packages(packages: Sequence[str], place: str, machine: Machine, owner: str, *, base: Archive | None) -> Archive:
    def build(work: Path) -> Files:
        return _install(["install", "--no-save", *packages], work, place, machine, owner)

    return cached(["npm", packages, place, machine.fingerprint], build, base=base)


def of_manifest(manifest: Path, place: str, machine: Machine, owner: str, *, base: Archive | None) -> Archive:
    """What a package.json depends on, at the versions of its lock file if it has one."""
    listings = {path.name: path for path in (manifest, manifest.with_name("package-lock.json")) if path.is_file()}

    def build(work: Path) -> Files:
        for name, path in listings.items():
            shutil.copyfile(path, work / name)
        return _install(["ci" if len(listings) > 1 else "install"], work, place, machine, owner)

    return cached(["npm", fingerprint(listings), place, machine.fingerprint], build, base=base)


def command(archive: Archive, place: str, packages: Sequence[str], wanted: str | None, owner: str) -> str:
    """The script that npx would run: the one named, else a package's only one, else the one called like it."""
    names = [re.sub(r"(?<=.)@.*", "", package) for package in packages]
    scripts: dict[str, str] = {}
    with zipfile.ZipFile(archive.path) as zipped:
        for name in names:
            folder = f"{place}/node_modules/{name}"
            listed = json.loads(zipped.read(f"{folder}/package.json")).get("bin") or {}
            listed = {posixpath.basename(name): listed} if isinstance(listed, str) else listed
            scripts |= {each: posixpath.normpath(f"{folder}/{path}") for each, path in listed.items()}
    if wanted is None and len(set(scripts.values())) == 1:
        return next(iter(scripts.values()))
    if (wanted := wanted or posixpath.basename(names[0])) not in scripts:
        raise BuildError(
            f"{owner}: its packages have no command {wanted}, but: {', '.join(sorted(scripts)) or 'none'}. "
            "Write args: [--package, PACKAGE, COMMAND]."
        )
    return scripts[wanted]


def tools(packages: Sequence[str], owner: str) -> Path:
    """The `node_modules` folder of pinned packages that run on this machine."""
    return _modules(["install", "--no-save", *packages], {}, Machine.host(), owner)


def dependencies(files: Mapping[str, Path], machine: Machine, owner: str) -> Path:
    """The `node_modules` folder of a skill's package.json, at the versions of its lock file if it has one."""
    listings = {name: files[name] for name in ("package.json", "package-lock.json") if name in files}
    cache.trim(_installs(), keep_bytes=0, keep_seconds=KEPT_SECONDS)
    return _modules(["ci" if len(listings) > 1 else "install"], listings, machine, owner)


def with_install_scripts(modules: Path) -> list[str]:
    """Names the packages that asked to run code as they were installed."""
    record = modules / ".package-lock.json"
    installed = json.loads(record.read_bytes())["packages"] if record.exists() else {}
    return [path.rpartition("node_modules/")[2] for path, about in installed.items() if about.get("hasInstallScript")]


def holds(modules: Path, endings: tuple[str, ...]) -> bool:
    return any(name.endswith(endings) for _, _, names in os.walk(modules) for name in names)


def shipped(modules: Path, place: str = "node_modules") -> Files:
    return {f"{place}/{name}": path for name, path in files_under(modules).items() if not _UNUSED.fullmatch(name)}


def _modules(arguments: Sequence[str], listings: Mapping[str, Path], machine: Machine, owner: str) -> Path:
    def fill(entry: Path) -> None:
        for name, path in listings.items():
            shutil.copyfile(path, entry / name)
        _install_into(entry, arguments, machine, owner)
        (entry / "node_modules").mkdir(exist_ok=True)

    recipe = digest_of([arguments, fingerprint(listings), machine.fingerprint])
    return cache.filled(_installs() / recipe, fill, holding="node_modules") / "node_modules"


def _installs() -> Path:
    return cache.cache_folder() / "npm"


def _install(arguments: Sequence[str], work: Path, place: str, machine: Machine, owner: str) -> Files:
    _install_into(work, arguments, machine, owner)
    return shipped(work / "node_modules", f"{place}/node_modules")


def _install_into(work: Path, arguments: Sequence[str], machine: Machine, owner: str) -> None:
    system = ["--os=linux", "--libc=glibc", f"--cpu={_cpu(machine)}"] if machine.platform else []
    _npm([*arguments, f"--prefix={work}", "--omit=dev", "--no-bin-links", "--no-audit", *system], work, owner)


def _npm(arguments: Sequence[str], work: Path, owner: str) -> None:
    options = ["--ignore-scripts", "--no-fund", "--no-update-notifier", "--color=false", "--loglevel=error"]
    command = [program("npm", owner), *arguments, *options]
    result = subprocess.run(command, cwd=work, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BuildError(f"{owner}: its packages could not be installed.\n{result.stderr.strip()}")


def program(name: str, owner: str) -> str:
    if path := shutil.which(name):
        return path
    raise BuildError(f"{owner} needs `{name}` on your PATH. It comes with Node.js.")


def _cpu(machine: Machine) -> str:
    return "arm64" if str(machine.platform).startswith("aarch64") else "x64"
