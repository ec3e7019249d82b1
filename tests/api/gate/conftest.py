from datetime import UTC, datetime

import pytest
from moto import mock_aws

from tests.api.gate.shop import SHOP, staff
from tests.api.yard import Yard


@pytest.fixture
def yard(tmp_path):
    """The shop, just after noon, so that no period ends by chance. `fay` and `finn` are in finance."""
    with mock_aws():
        yard = Yard(tmp_path, SHOP)
        now = yard.clock.now()
        yard.clock.advance((datetime(now.year + 1, 3, 2, 12, tzinfo=UTC) - now).total_seconds())
        yard.fay, yard.finn = staff(yard, "fay", "finance"), staff(yard, "finn", "finance")
        yield yard
