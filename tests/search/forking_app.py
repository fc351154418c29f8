"""A WSGI app that has loaded its encoder and opened its database before gunicorn forks its workers."""

import json
import os

from langgraph_trimemory import TriMemory, prepare_turn
from langgraph_trimemory.memory.retrievers import default_encoder

memory = TriMemory(os.environ["DATABASE"])
memory.warm_up()
parents_session = default_encoder()._session


def app(environ, start_response):
    asked = json.load(environ["wsgi.input"])
    turn = prepare_turn([asked["text"]], {"configurable": asked["configurable"]}, memory=memory)
    turn.record("Noted.")
    session = default_encoder()._own_session()
    threads = session.get_session_options().intra_op_num_threads
    start_response("200 OK", [("Content-Type", "application/json")])
    answer = {"prompt": turn.messages[-1].text, "threads": threads, "is_own": session is not parents_session}
    return [json.dumps(answer).encode()]
