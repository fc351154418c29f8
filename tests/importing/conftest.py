import pytest

from langgraph_trimemory.importing import import_memory
from tests.importing.samples import saved


@pytest.fixture
def bring(tmp_path):
    """Imports a value from a JSON file, for Ana unless told otherwise."""

    def bring(memory, value, user_id="ana", **options):
        return import_memory(saved(tmp_path / "export.json", value), memory, user_id=user_id, **options)

    return bring
