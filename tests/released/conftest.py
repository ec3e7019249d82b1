from pathlib import Path

import pytest
import yaml

from tests.released.resources import synthesize_all

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.yaml"))


@pytest.fixture(scope="session", params=RELEASES, ids=lambda folder: folder.name)
def released(request):
    """What was recorded of each release: its `surface` and its `resources`."""
    return {path.stem: yaml.load(path.read_text(), yaml.CSafeLoader) for path in request.param.glob("*.yaml")}


@pytest.fixture(scope="session")
def _synthesized(tmp_path_factory):
    return synthesize_all(tmp_path_factory.mktemp("released"))


@pytest.fixture
def construct(_synthesized):
    return _synthesized[0]


@pytest.fixture
def layouts(_synthesized):
    return _synthesized[1]
