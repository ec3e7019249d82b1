"""Fits a function's packages into Lambda's limit, by leaving out what it can run without."""

import zipfile
from collections.abc import Callable
from pathlib import Path

from skillyard_core.limits import MIB
from skillyard_infra.bundling.archives import Archive, Files, cached, files_under
from skillyard_infra.errors import BuildError

LAMBDA_BYTES = 250 * MIB  # a function and its layers, unzipped


def fitted(packages: Archive, files: Files, layer: Archive, *, owner: str, warn: Callable[[str], None]) -> Archive:
    """The packages whole, or without their tests, or without bytecode too: the first to fit, or else the last."""
    own_bytes = sum(len(file) if isinstance(file, bytes) else file.stat().st_size for file in files.values())
    room = LAMBDA_BYTES - layer.unzipped_bytes - own_bytes
    if packages.unzipped_bytes > room:
        packages = _without(_is_test, packages)
    if packages.unzipped_bytes > room:
        packages = _without(_is_bytecode, packages)
        warn(f"{owner} fits Lambda only without bytecode, so each cold start compiles its packages. Drop one of them.")
    return packages


def require_fit(size: int, owner: str) -> None:
    if size > LAMBDA_BYTES:
        raise BuildError(
            f"{owner} is {size / MIB:.0f} MiB with its requirements and layer, and Lambda "
            f"takes {LAMBDA_BYTES // MIB}. Drop a requirement, or read large files from S3."
        )


def _is_test(name: str) -> bool:
    """Private modules among the tests stay, since a package may import one: `numpy.testing` has."""
    *folders, file = name.split("/")
    return "tests" in folders and not file.startswith("_")


def _is_bytecode(name: str) -> bool:
    return "__pycache__" in name.split("/")


def _without(unwanted: Callable[[str], bool], archive: Archive) -> Archive:
    def build(work: Path) -> Files:
        with zipfile.ZipFile(archive.path) as zipped:
            for member in zipped.infolist():
                if not unwanted(member.filename):
                    Path(zipped.extract(member, work)).chmod(member.external_attr >> 16 & 0o777)
        return files_under(work)

    return cached([unwanted.__name__, archive.digest], build)
