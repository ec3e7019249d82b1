import pytest

from tests.teaching import Teacher


@pytest.fixture
def ana(yard):
    return Teacher(yard, "ana")


@pytest.fixture
def team(yard):
    """Two members of one space, who work on its shared scope."""
    return Teacher(yard, "bo", space="ops"), Teacher(yard, "cy", space="ops")
