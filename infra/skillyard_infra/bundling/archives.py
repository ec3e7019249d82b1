"""Reproducible zip files, kept in the user's cache under a digest of what they were built from."""

import hashlib
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from skillyard_core import cache
from skillyard_core.ids import digest_of
from skillyard_core.limits import MIB

# Raise this whenever the same recipe would build something else.
CACHE_FORMAT = 3
CACHE_BYTES = 1024 * MIB
IN_USE_SECONDS = 3600  # another synthesis may be about to copy what it used this recently

Files = Mapping[str, Path | bytes]


@dataclass(frozen=True)
class Archive:
    """A zip file whose name holds its digest and unzipped size, so that using it again reads nothing."""

    path: Path

    @property
    def digest(self) -> str:
        return self.path.stem.partition("-")[0]

    @property
    def unzipped_bytes(self) -> int:
        return int(self.path.stem.partition("-")[2])

    def names(self) -> set[str]:
        with zipfile.ZipFile(self.path) as archive:
            return set(archive.namelist())

    def unpack(self, folder: Path) -> None:
        with zipfile.ZipFile(self.path) as archive:
            for member in archive.infolist():
                Path(archive.extract(member, folder)).chmod(member.external_attr >> 16 & 0o777)


def cached(recipe: object, build: Callable[[Path], Files], *, base: Archive | None = None) -> Archive:
    """The archive of `base` and the files that `build` gives, which is called with a scratch folder on a miss."""

    def fill(entry: Path) -> None:
        with tempfile.TemporaryDirectory(dir=entry) as work:
            _write(entry, build(Path(work)), base)

    entry = cache.filled(_folder() / digest_of([recipe, base and base.digest]), fill, holding="*.zip")
    return Archive(next(entry.glob("*.zip")))


def trim_cache(limit: int = CACHE_BYTES) -> None:
    """Each edit leaves an archive behind, so those unused for longest go."""
    cache.trim(_folder(), keep_bytes=limit, keep_seconds=IN_USE_SECONDS)


def fingerprint(files: Files) -> dict[str, list[object]]:
    return {name: [hashlib.sha256(_read(file)).hexdigest(), _mode(file)] for name, file in files.items()}


def files_under(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def _write(folder: Path, files: Files, base: Archive | None) -> None:
    path = folder / "archive.zip"
    if base:
        shutil.copyfile(base.path, path)
    with zipfile.ZipFile(path, "a") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)  # dated 1980, whenever it is built
            member.external_attr = _mode(files[name]) << 16
            archive.writestr(member, _read(files[name]), zipfile.ZIP_DEFLATED)
        size = sum(member.file_size for member in archive.infolist())
    # Bytecode follows from its source, but two compilers need not agree on every byte of it.
    sources = {name: b"" if name.endswith(".pyc") else file for name, file in files.items()}
    path.rename(folder / f"{digest_of([fingerprint(sources), base and base.digest])}-{size}.zip")


def _folder() -> Path:
    return cache.cache_folder() / f"bundles-{CACHE_FORMAT}"


def _read(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _mode(file: Path | bytes) -> int:
    """Lambda runs as another user, so everyone may read, whatever the builder's umask."""
    return 0o100755 if isinstance(file, Path) and file.stat().st_mode & 0o100 else 0o100644
