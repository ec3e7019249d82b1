"""One yard under `mcp_sign_in` for each module. A test brings a person of its own."""

from datetime import timedelta

import pytest
from moto import mock_aws

from tests.api.grants.client import App
from tests.api.router.pages.visitor import Visitor
from tests.api.yard import PROJECT, Yard

FILES = {
    "config/skillyard.yaml": "mcp_sign_in: true\napprovals: {expires_after_seconds: 2592000}\n",
    "agents/assistant.yaml": "name: assistant\npinned_skills: ['*']\nallowed_groups: [approver]\n",
    "agents/desk.yaml": "name: desk\npinned_skills: [echo]\nallowed_groups: ['*']\n",
}


@pytest.fixture(scope="module")
def shared_yard(tmp_path_factory):
    with mock_aws():
        yield Yard(tmp_path_factory.mktemp("project"), PROJECT | FILES)


@pytest.fixture
def yard(shared_yard):
    shared_yard.clock.ahead = timedelta()
    shared_yard.platform = shared_yard.cold_start()
    shared_yard.invocations.clear()
    return shared_yard


@pytest.fixture
def redeploy(yard):
    yield yard.deploy
    yard.deploy(FILES)


@pytest.fixture
def dana(yard):
    """Someone who is signed in to the pages, with her `id` and a client for her personal key as `api`."""
    id = yard.person(roles=["approver"])
    visitor = Visitor(yard, key := yard.key(person=id))
    visitor.id, visitor.api = id, yard.client(key)
    return visitor


@pytest.fixture
def app(yard):
    return App(yard)
