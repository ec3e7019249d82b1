"""The project that the user is working in."""

from pathlib import Path

from skillyard_core.errors import SkillyardError

_MARKERS = ("config/skillyard.yaml", "config/skillyard.yml", ".skillyard")
_FOLDERS = ("skills", "prompts", "agents")


def find_root() -> Path | None:
    """The working folder, or the project above it. A home folder's stray `agents` makes no project of all below."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        holds_here = folder == here or here.relative_to(folder).parts[0] in _FOLDERS
        if any((folder / name).exists() for name in _MARKERS) or (folder == here and (here / "cdk.json").exists()):
            return folder
        if (holds_here or (folder / "cdk.json").exists()) and any((folder / name).is_dir() for name in _FOLDERS):
            return folder
    return None


def require_root() -> Path:
    root = find_root()
    if root is None:
        raise SkillyardError(f"{Path.cwd()} is in no project. Go to one, or make one with `skillyard init DIR`.")
    return root
