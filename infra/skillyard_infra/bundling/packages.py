"""Installs wheels for a machine with uv, and readies them for a quick cold start."""

import gzip
import json
import shutil
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from skillyard_core import wheels
from skillyard_infra.bundling.machines import Machine
from skillyard_infra.errors import BuildError

# These tell of the machine that installed a package, so they would make every build differ.
INSTALLER_TRACES = (".lock", "*.dist-info/RECORD", "*.dist-info/direct_url.json", "*.dist-info/uv_*.json")


def install(arguments: Sequence[str], folder: Path, machine: Machine, *, owner: str, cwd: Path | None = None) -> None:
    target = ["--python-platform", machine.platform, "--python-version", machine.python] if machine.platform else []
    if (complaint := wheels.install([*target, *arguments], folder, cwd)) is not None:
        raise BuildError(
            f"{owner}: its requirements could not be installed. Each needs a wheel for {machine}; "
            f"nothing is built from source.\n{complaint}"
        )
    _remove_traces(folder)


def trim_botocore(folder: Path, services: Collection[str] | None) -> None:
    """Drop the documentation's examples and, if `services` are named, all that clients of those do not read."""
    data = folder / "botocore" / "data"
    for example in list(data.glob("*/*/examples-1.json*")):
        example.unlink()
    if services is not None:
        _keep_services(data, services)


def trim_cel(folder: Path) -> None:
    """Drop the extensions of CEL that rules are not offered, which are 39 MB."""
    for extension in list(folder.glob("cel_expr_python/ext/ext_*")):
        if not extension.name.startswith("ext_strings."):
            extension.unlink()


def compile_bytecode(folder: Path, machine: Machine, *, mounted_at: str) -> None:
    """Lambda's code is read-only and its dates are reset, so only unchecked bytecode spares each cold start."""
    if machine.compiler is None:
        return
    command = [machine.compiler, "-I", "-m", "compileall", "-qq", "-f", "--invalidation-mode", "unchecked-hash"]
    command += ["-s", str(folder), "-p", mounted_at, str(folder)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    # It exits with 1 over templates and samples that are not valid Python; those simply stay uncompiled.
    if result.returncode and (result.returncode != 1 or not any(folder.rglob("*.pyc"))):
        raise BuildError(
            f"{machine.compiler} could not compile the bundles' bytecode.\n{result.stderr.strip()}".strip()
        )


def _keep_services(data: Path, services: Collection[str]) -> None:
    """Each cold start parses these files, and holds them in memory with their prose and every service's hosts."""
    for service in list(data.iterdir()):
        if service.is_dir() and service.name not in services:
            shutil.rmtree(service)
    prefixes = set()
    for path in list(data.glob("*/*/service-2.json.gz")):
        model = json.loads(gzip.decompress(path.read_bytes()), object_hook=_without_prose)
        prefixes.add(model["metadata"]["endpointPrefix"])
        _replace(path, gzip.compress(json.dumps(model).encode(), mtime=0))
    endpoints = json.loads((data / "endpoints.json").read_bytes())
    for partition in endpoints["partitions"]:
        partition["services"] = {name: hosts for name, hosts in partition["services"].items() if name in prefixes}
    _replace(data / "endpoints.json", json.dumps(endpoints).encode())


def _replace(path: Path, content: bytes) -> None:
    """uv installs by hard link, so writing into the file would change its cache and every other environment."""
    path.unlink()
    path.write_bytes(content)


def _without_prose(part: dict[str, Any]) -> dict[str, Any]:
    return part | {"documentation": ""} if isinstance(part.get("documentation"), str) else part


def _remove_traces(folder: Path) -> None:
    traces = [path for pattern in INSTALLER_TRACES for path in folder.glob(pattern)]
    launchers = [path for path in folder.glob("bin/*") if path.is_file() and path.read_bytes().startswith(b"#!")]
    for path in traces + launchers:
        path.unlink()
