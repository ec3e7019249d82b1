"""One yard for each module, which may add to its project with `MORE_FILES`."""

import pytest
from moto import mock_aws

from tests.api.router.mcp.project import FILES
from tests.api.yard import Yard
from tests.mcp_clients import Wire


@pytest.fixture(scope="module")
def _module_yard(request, tmp_path_factory):
    with mock_aws():
        yield Yard(tmp_path_factory.mktemp("project"), FILES | getattr(request.module, "MORE_FILES", {}))


@pytest.fixture
def yard(_module_yard):
    _module_yard.behaviours.clear()
    _module_yard.invocations.clear()
    _module_yard.cloud.hooks.clear()
    return _module_yard


@pytest.fixture
def wire(yard):
    return Wire(yard.agent)


@pytest.fixture
def anyio_backend():
    return "asyncio"
