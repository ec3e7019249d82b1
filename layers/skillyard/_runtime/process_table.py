"""What the operating system knows about processes: from /proc on Linux, which on Lambda has no `ps`."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress


def resident_bytes(pid: int) -> int:
    """Measures the memory in use. A process that has gone counts as 0."""
    if sys.platform == "linux":
        with suppress(OSError, IndexError):
            return int(_proc(pid, "statm").split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return 0
    return int(_ps("-o", "rss=", "-p", str(pid)).strip() or 0) * 1024


def family(groups: Collection[int], roots: set[int]) -> set[int]:
    """The `roots`, the members of the process groups, and all their descendants."""
    table, found = list(_processes()), set(roots)
    while more := {pid for pid, parent, group in table if group in groups or parent in found} - found:
        found |= more
    return found


def _processes() -> Iterator[tuple[int, int, int]]:
    """Each process's id, parent and group."""
    if sys.platform == "linux":
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
            with suppress(OSError, ValueError):
                _state, parent, group, *_ = _proc(pid, "stat").rpartition(b")")[2].split()
                yield pid, int(parent), int(group)
    else:
        for line in _ps("-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=").splitlines():
            pid, parent_id, group_id = map(int, line.split())
            yield pid, parent_id, group_id


def _proc(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb") as file:  # noqa: PTH123 - pathlib would slow every cold start
        return file.read()


def _ps(*arguments: str) -> bytes:
    import subprocess

    return subprocess.run(["/bin/ps", *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout
