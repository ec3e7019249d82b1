"""skillyard-client by itself, in an environment that has nothing else."""

import sys

import pytest

from tests.installation.installations import UV, client_sources, run

pytestmark = pytest.mark.proof

REPORT = """
from importlib import metadata, resources
from skillyard_client import AsyncClient, Client
assert resources.files("skillyard_client").joinpath("py.typed").is_file()
print(*metadata.requires("skillyard-client"))
"""


def test_from_a_wheel_or_a_git_url_it_needs_only_httpx_and_under_10_mib(tmp_path):
    for name, source in client_sources(tmp_path).items():
        python = tmp_path / name / "bin/python"
        run(UV, "venv", "--python", sys.executable, tmp_path / name)
        run(UV, "pip", "install", "--python", python, "--compile-bytecode", source)
        assert run(python, "-c", REPORT, cwd=tmp_path) == "httpx<1,>=0.28\n"
        assert sum(path.stat().st_size for path in (tmp_path / name / "lib").rglob("*")) < 10 * 2**20
