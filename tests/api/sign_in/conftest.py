"""One yard with single sign-on for each module. A test brings people of its own, and gets a cold router."""

from datetime import timedelta

import pytest
import yaml
from moto import mock_aws

from tests.api.sign_in.issuer import CLIENT, Issuer
from tests.api.yard import PROJECT, Yard
from tests.loopback import Listener

ROLES = {"admin": ["it"], "approver": ["leads"], "ceo": ["board"]}
AGENTS = {
    "agents/assistant.yaml": "name: assistant\npinned_skills: ['*']\nallowed_groups: [staff]\n",
    "agents/desk.yaml": "name: desk\npinned_skills: [echo]\nallowed_groups: [support]\n",
}


def files(server, settings=(), **oidc):
    oidc = {"issuer": server.url, "client_id": CLIENT, "roles": ROLES, **oidc}
    return AGENTS | {"config/skillyard.yaml": yaml.safe_dump({"oidc": oidc, **dict(settings)})}


@pytest.fixture(scope="module")
def server():
    with Listener() as server:
        yield server


@pytest.fixture(scope="module")
def shared_yard(tmp_path_factory, server):
    with mock_aws():
        yield Yard(tmp_path_factory.mktemp("project"), PROJECT | files(server))


@pytest.fixture
def yard(shared_yard):
    shared_yard.clock.ahead = timedelta()  # tokens expire by the real one
    shared_yard.platform = shared_yard.cold_start()
    shared_yard.invocations.clear()
    return shared_yard


@pytest.fixture
def issuer(server):
    return Issuer(server)


@pytest.fixture
def redeploy(yard, server):
    """With other `oidc` keys, other `settings`, or other files. The next test finds the usual ones."""
    yield lambda changed=(), settings=(), **oidc: yard.deploy(files(server, settings, **oidc) | dict(changed))
    yard.deploy(files(server))
