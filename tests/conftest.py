"""What holds for every test: no real credentials, no telemetry, and one worker for those that share a fixture."""

import gc
import os

import pytest
from hypothesis import settings

for name in [name for name in os.environ if name.startswith(("AWS_", "SKILLYARD_")) and name != "AWS_CA_BUNDLE"]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    CDK_DISABLE_CLI_TELEMETRY="true",
    JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION="20",
)

gc.set_threshold(50_000)  # with the CDK and moto loaded, the usual 700 spends much of the time collecting

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# The tests of each share something that is slow to build. They start first, so that the workers end together.
SHARING = ("tests/e2e/test_dev.py", "tests/e2e/", "tests/deploy/", "tests/infra/", "tests/released/")


@pytest.fixture(scope="session", autouse=True)
def _no_saved_connections(tmp_path_factory):
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in the same hook
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (not item.nodeid.startswith(SHARING), not item.nodeid.startswith("tests/e2e/")))
    for item in items:
        folder = next((folder for folder in SHARING if item.nodeid.startswith(folder)), None)
        item.add_marker(pytest.mark.xdist_group(folder or item.nodeid.partition("::")[0]))
