"""One yard for each module, with the odd server behind a real bridge."""

from contextlib import contextmanager

import pytest
from moto import mock_aws

from tests.api.bridge import real_bridge
from tests.api.yard import PROJECT, Yard
from tests.odd_server import SCRIPT, odd_server


@pytest.fixture(scope="session")
def odd_yard(tmp_path_factory):
    @contextmanager
    def make(transport):
        with mock_aws(), odd_server() as server:
            reached = f"url: '{server.url}'" if transport == "http" else "command: python, args: [servers/odd.py]"
            config = f"mcp_servers: [{{name: up, {reached}, prefix: '', action_risk: none, expose: [resources]}}]"
            files = {"servers/odd.py": SCRIPT.read_text(), "config/skills.yaml": config}
            yard = Yard(tmp_path_factory.mktemp("project"), PROJECT | files)
            with real_bridge(yard) as function:
                yard.server, yard.bridge = server, function
                yield yard

    return make


@pytest.fixture
def anyio_backend():
    return "asyncio"
