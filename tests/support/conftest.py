import pytest

from tests.support.desk import Desk
from tests.support.goods import GoodsDesk


@pytest.fixture
def desk(memory):
    """On both databases."""
    return Desk(memory)


@pytest.fixture
def quick(scratch):
    return Desk(scratch)


@pytest.fixture
def goods(scratch):
    return GoodsDesk(scratch).stock()
