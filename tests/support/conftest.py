import pytest

from tests.support.desk import Desk


@pytest.fixture
def desk(memory):
    """On both databases."""
    return Desk(memory)


@pytest.fixture
def quick(scratch):
    return Desk(scratch)
