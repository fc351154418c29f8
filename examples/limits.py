"""Spending and step limits from veronica-core stop a wrapped model, through ordinary callbacks.

pip install veronica-core langchain-openai
python limits.py openai:gpt-4o-mini
"""

import sys

from langchain.chat_models import init_chat_model
from veronica_core import GuardConfig, VeronicaHalt
from veronica_core.adapters.langchain import VeronicaCallbackHandler

from langgraph_trimemory import TriMemoryChatModel

if len(sys.argv) != 2:
    sys.exit(__doc__)
model = TriMemoryChatModel(init_chat_model(sys.argv[1]), token_budget=2048)

for name, limits in {"steps": GuardConfig(max_steps=3), "spending": GuardConfig(max_cost_usd=0.000001)}.items():
    guard = VeronicaCallbackHandler(limits)
    guard.raise_error = True  # otherwise LangChain logs a callback's error and goes on
    for calls in range(10):
        try:
            model.invoke("Say one word.", {"callbacks": [guard]})
        except VeronicaHalt:
            print(f"The limit on {name} stopped it after {calls} calls.")
            break
