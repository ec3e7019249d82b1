"""Notices when a project's files change."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import watchfiles

FOLDERS = ("skills", "prompts", "agents", "config", "servers", "apis")
ENV_FILE = ".env"
LOOK_MS = 250


@contextmanager
def watching(root: Path) -> Iterator[Event]:
    """An event that is set on every change, also while the last one is being deployed."""
    changed, stop = Event(), Event()
    thread = Thread(target=_watch, args=(root, changed, stop), daemon=True)
    thread.start()
    try:
        yield changed
    finally:
        stop.set()
        thread.join(timeout=2)


def _watch(root: Path, changed: Event, stop: Event) -> None:
    """Watching the root would take in `.venv` and the emulator's own files, so the top is only looked at."""
    top = _top(root)
    while not stop.is_set():
        with suppress(FileNotFoundError):  # a folder went just as the watch began
            for changes in _changes([root / name for name in FOLDERS if name in top], stop):
                if _top(root) != top:
                    break
                if changes:
                    changed.set()
        top = _top(root)
        changed.set()


def _changes(folders: list[Path], stop: Event) -> Iterator[object]:
    if folders:
        yield from watchfiles.watch(
            *folders, stop_event=stop, rust_timeout=LOOK_MS, yield_on_timeout=True, ignore_permission_denied=True
        )
    while not stop.wait(LOOK_MS / 1000):
        yield None


def _top(root: Path) -> dict[str, int]:
    """Which folders there are, and when the env file was saved."""
    found = {}
    for name in (*FOLDERS, ENV_FILE):
        with suppress(OSError):
            status = (root / name).stat()
            found[name] = status.st_mtime_ns if name == ENV_FILE else status.st_ino
    return found
