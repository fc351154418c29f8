"""The memory on OpenAI's own SDK, with no LangChain model: python openai_sdk.py MODEL "My dog is called Biscotti"."""

import sys
from uuid import uuid4

from langchain_core.messages import convert_to_openai_messages
from openai import OpenAI, OpenAIError

from langgraph_trimemory import TriMemory, prepare_turn

if len(sys.argv) != 3:
    sys.exit(__doc__)
model, text = sys.argv[1:]
history = [{"role": "system", "content": "You are a helpful assistant."}, {"role": "user", "content": text}]
config = {"configurable": {"thread_id": str(uuid4()), "user_id": "ana"}}

with TriMemory("assistant.db") as memory, OpenAI() as client:
    memory.warm_up()
    turn = prepare_turn(history, config, memory=memory, on_error="continue", memory_timeout=5)
    try:
        completion = client.chat.completions.create(model=model, messages=convert_to_openai_messages(turn.messages))
    except OpenAIError as error:
        turn.fail(error)
        raise
    print(turn.record(completion.choices[0].message.model_dump()).text)
