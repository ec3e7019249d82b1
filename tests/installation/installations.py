"""Builds Skillyard from the working tree or from a past commit, and installs it outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

from tests.e2e.stack import REPOSITORY

UV = Path(sys.executable).with_name("uv")
CLIENT = "layers/skillyard_client"
PINS = "infra/skillyard_infra/constraints.txt"


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Installation:
    """A virtual environment with Skillyard in it, and a new project that has the skill `greet`."""

    def __init__(self, folder, source, pins=REPOSITORY / PINS):
        self.bin, self.project = folder / "venv/bin", folder / "acme"
        run(UV, "venv", "--python", sys.executable, folder / "venv")
        (self.packages,) = folder.glob("venv/lib/*/site-packages")
        self.install(source, pins)
        self._borrow_bytecode()
        run(self.bin / "skillyard", "init", self.project)
        self.skillyard("new", "greet")

    def install(self, source, pins=REPOSITORY / PINS):
        run(UV, "pip", "install", "--python", self.bin / "python", "--constraint", pins.as_uri(), source, "pytest")

    def _borrow_bytecode(self):
        """Compiling the CDK again would take most of a minute."""
        ours = Path(sysconfig.get_path("purelib"))
        for cache in ours.glob("**/__pycache__"):
            if (place := self.packages / cache.relative_to(ours)).parent.is_dir():
                shutil.copytree(cache, place, dirs_exist_ok=True)

    def skillyard(self, *arguments):
        return run(self.bin / "skillyard", *arguments, cwd=self.project)

    @property
    def pin(self):
        return tomllib.loads((self.project / "pyproject.toml").read_text())["project"]["dependencies"][0]

    @property
    def files(self):
        packages = self.packages
        paths = (path for path in packages.glob("skillyard*/**/*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(packages): path.read_bytes() for path in paths if "dist-info" not in str(path)}


def copy_working_tree(root):
    for name in ("layers", "functions", "infra", "skills", "agents", "config"):
        shutil.copytree(REPOSITORY / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, root)
    return root


def committed(root):
    """Makes the folder a repository of its own."""
    for command in (["init"], ["add", "."], ["commit", "--message", "All"]):
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *command, cwd=root)
    return root


def client_sources(folder):
    """The working tree's skillyard-client, as a built wheel and as a git URL."""
    root = committed(copy_working_tree(folder / "source"))
    return {"wheel": wheel_of(root / CLIENT, folder), "git": f"git+{root.as_uri()}#subdirectory={CLIENT}"}


def copy_commit(commit, root, repository=REPOSITORY):
    archive = subprocess.run(["git", "archive", commit], cwd=repository, capture_output=True, check=False)
    assert archive.returncode == 0, (
        f"The upgrade test builds the release {commit} from git's history, and this checkout does not have it. "
        f"In a shallow clone, run `git fetch --unshallow`. Git said: {archive.stderr.decode()}"
    )
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=root, check=True)
    return root


def wheel_of(source, folder):
    run(UV, "build", "--wheel", "--out-dir", folder, source)
    return next(folder.glob("*.whl"))
