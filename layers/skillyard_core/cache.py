"""The cache that all of a user's projects share: bundles, unpacked layers and installed tools.

An entry is a folder with a lock file beside it. Whoever fills, takes or removes it holds that lock, so each is built
once and nobody sees half of one. The emulator's launcher loads this file by its path, so it imports only Python's own.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WHOLE = ".installed"  # written last


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "skillyard"


def filled(entry: Path, fill: Callable[[Path], None], *, holding: str = "*") -> Path:
    """Returns the entry, after `fill` has made it anew if it was not whole or had nothing that matches `holding`."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    with _locked(entry, wait=True):
        if not ((entry / _WHOLE).exists() and any(path.exists() for path in entry.glob(holding))):
            _remove(entry)
            entry.mkdir(exist_ok=True)
            try:
                fill(entry)
            except BaseException:
                _remove(entry)
                raise
            (entry / _WHOLE).touch()
        os.utime(entry)
    return entry


def trim(folder: Path, *, keep_bytes: int, keep_seconds: float) -> None:
    """Removes what killed builds left, and the entries unused for longest until the rest fit in `keep_bytes`.

    One that was taken in the last `keep_seconds` stays, since its taker reads it without the lock.
    """
    kept, in_use_since = 0, time.time() - keep_seconds
    for used, size, entry in sorted(_entries(folder), reverse=True):
        kept += size
        if (kept > keep_bytes and used < in_use_since) or not (entry / _WHOLE).exists():
            with suppress(BlockingIOError), _locked(entry, wait=False):
                if not (entry / _WHOLE).exists() or entry.stat().st_mtime < in_use_since:
                    _remove(entry)
                    _lock_file(entry).unlink()


def _entries(folder: Path) -> Iterator[tuple[float, int, Path]]:
    """When each was last taken, and the size of what lies at its top."""
    for lock in folder.glob("*.lock"):
        entry = lock.with_suffix("")
        try:
            yield entry.stat().st_mtime, sum(path.stat().st_size for path in entry.iterdir()), entry
        except FileNotFoundError:  # it is being built or removed, or its build failed
            yield 0, 0, entry


@contextmanager
def _locked(entry: Path, *, wait: bool) -> Iterator[None]:
    """The system frees the lock however its holder ends. Without `wait`, a held one raises BlockingIOError."""
    while True:
        with _lock_file(entry).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if _is_at(lock.fileno(), _lock_file(entry)):  # or it went with its entry while we waited
                yield
                return


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _lock_file(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.lock")


def _remove(entry: Path) -> None:
    (entry / _WHOLE).unlink(missing_ok=True)  # first, in case this is cut short
    shutil.rmtree(entry, ignore_errors=True)
