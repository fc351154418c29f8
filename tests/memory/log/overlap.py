"""Calls that overlap in an order which the test chooses."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tests.memory.control.talk import Scripted

PATIENCE = 60  # seconds, after which a test that would hang fails


def overlapping(calls, order, replies=None):
    """Start each call in turn, up to its model, and then let them end in this order. Return the models.

    A call is a function of the model that it is to use.
    """
    reached, released = [Event() for _ in calls], [Event() for _ in calls]

    def model(number):
        def reply(messages):
            reached[number].set()
            assert released[number].wait(PATIENCE)
            return replies[number] if replies else f"Reply {number}"

        return Scripted(script=[reply])

    models = [model(number) for number in range(len(calls))]
    with ThreadPoolExecutor(len(calls)) as pool:
        runs = []
        for number, call in enumerate(calls):
            runs.append(pool.submit(call, models[number]))
            assert reached[number].wait(PATIENCE)
        for number in order:
            released[number].set()
            runs[number].result()
    return models
