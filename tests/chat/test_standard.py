"""LangChain's own tests for chat models, around a real ChatOpenAI client."""

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from langgraph_trimemory import TriMemoryChatModel

pytestmark = pytest.mark.filterwarnings(
    "ignore:Pydantic serializer warnings",  # ChatOpenAI gives these two on its own
    "ignore:Received a Pydantic BaseModel V1",
    "ignore:TriMemoryChatModel has no argument",  # the tests pass a model's own settings to whatever they test
    "ignore::langchain_core._api.LangChainBetaWarning",
)


class Wrapping:
    chat_model_class = TriMemoryChatModel
    model_override_value = "gpt-4o"
    has_tool_choice = supports_json_mode = True  # the tests of images stay off: they download one

    @pytest.fixture(autouse=True)
    def _keep_the_client(self, llm):
        self.chat_model_params = {"wrapped": llm}


class TestUnit(Wrapping, ChatModelUnitTests):
    chat_model_params = None


class TestIntegration(Wrapping, ChatModelIntegrationTests):
    chat_model_params = None
