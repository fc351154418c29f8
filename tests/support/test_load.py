"""One slow or broken thing holds up nothing else."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from langgraph_trimemory.support import Workflow
from tests.support.desk import USER, Desk


@pytest.mark.parametrize("through", ["achat", "graph"])
async def test_calls_that_wait_for_the_shop_leave_the_default_executor_free(quick, through):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
    arrived, released = threading.Semaphore(0), threading.Event()

    def orders(user_id):
        arrived.release()
        released.wait(60)
        return []

    quick.shop.orders = orders

    def ask(name):
        if through == "achat":
            return quick.agent.achat("Refund ORD-1001", user_id=name, thread_id=name)
        config = {"configurable": {"thread_id": name, "user_id": name}}
        return quick.agent.graph.ainvoke({"messages": [("user", "Refund ORD-1001")]}, config)

    turns = [asyncio.ensure_future(ask(name)) for name in "abcdef"]
    try:
        async with asyncio.timeout(25):
            for _ in turns:
                while not arrived.acquire(blocking=False):
                    await asyncio.sleep(0.01)
            assert await quick.memory.store.aget(("any",), "key") is None
            assert await asyncio.to_thread(len, "free") == 4
            assert (await quick.agent.achat("hello", user_id=USER, thread_id="t")).text.startswith("Hello.")
    finally:
        released.set()
        await asyncio.gather(*turns)


def test_a_case_whose_workflow_is_gone_fails_alone(scratch, caplog):
    def agree(case):
        case.confirm("Shall I wrap it?")

    def wrap(case):
        raise ConnectionError

    before = Desk(scratch, workflows=[Workflow("gift", 1, [agree, wrap], examples=["Gift wrap my order"])])
    before.say("Gift wrap my order", "yes", user="ana", thread="a")
    before.shop.before_paying = lambda: 1 / 0
    before.say("Refund ORD-1001", "yes")
    after = Desk(scratch)
    assert (list(after.agent.retry().values()), after.paid) == (["unfinished", "refunded"], [("ORD-1001", "299")])
    assert "version 1 of the workflow 'gift', which is not loaded" in caplog.text
