import pytest

from tests.api.router.pages.visitor import Visitor


@pytest.fixture
def owner(yard):
    """Signed in, with every role."""
    return Visitor(yard, yard.admin_key)


@pytest.fixture
def someone(yard):
    """Makes a person, and signs them in."""
    return lambda id, **fields: Visitor(yard, yard.key(person=yard.person(id, **fields)))
