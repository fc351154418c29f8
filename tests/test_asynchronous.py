"""Worker threads are bounded, end when idle, and neither hold up another call nor lose one."""

import asyncio
import os
import subprocess
import sys
import threading
from contextvars import ContextVar

import pytest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.asynchronous import in_thread, to_thread

PATIENCE = 60  # seconds, after which a test fails rather than hangs


class Shop:
    def __init__(self):
        self.is_open = threading.Event()
        self.served = []

    def serve(self, customer):
        assert self.is_open.wait(PATIENCE)
        self.served.append(customer)
        return threading.current_thread()

    def count_down(self, number):
        return 0 if number == 0 else 1 + asyncio.run(asyncio.wait_for(self.acount_down(number - 1), PATIENCE))

    aserve = in_thread(serve, threads=3)
    acount_down = in_thread(count_down, threads=1)


async def started(calls):
    tasks = [asyncio.ensure_future(call) for call in calls]
    await asyncio.sleep(0)
    return tasks


async def test_a_burst_runs_on_a_bounded_number_of_threads_which_then_end():
    shop = Shop()
    calls = await started(map(shop.aserve, range(200)))
    assert sum(thread.name == "Shop.serve" for thread in threading.enumerate()) == 3
    shop.is_open.set()
    for thread in set(await asyncio.gather(*calls)):
        thread.join(PATIENCE)
        assert not thread.is_alive()
    await shop.aserve(200)
    assert sorted(shop.served) == list(range(201))


async def test_a_full_pool_holds_up_no_other_function_and_drops_a_cancelled_call():
    shop = Shop()
    *calls, cancelled = await started(map(shop.aserve, range(5)))
    assert await to_thread(len, "free") == 4
    cancelled.cancel()
    await asyncio.wait([cancelled])
    shop.is_open.set()
    await asyncio.gather(*calls, shop.aserve(5))
    assert sorted(shop.served) == [0, 1, 2, 3, 5]


async def test_two_hundred_slow_calls_wait_side_by_side():
    everyone = threading.Barrier(200, timeout=PATIENCE)
    assert sorted(await asyncio.gather(*(to_thread(everyone.wait) for _ in range(200)))) == list(range(200))


async def test_a_call_inside_a_call_does_not_wait_for_its_callers_thread():
    assert await asyncio.gather(*map(Shop().acount_down, range(4))) == [0, 1, 2, 3]


async def test_a_call_has_its_callers_context_and_raises_to_it():
    name = ContextVar("name")
    name.set("Ana")
    assert await to_thread(name.get) == "Ana"
    with pytest.raises(ZeroDivisionError):
        await to_thread(divmod, 1, 0)


def run_script(script, folder):
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True, timeout=PATIENCE)


def test_a_program_that_ends_finishes_the_writes_that_it_left_running_or_queued(tmp_path):
    script = """
import asyncio, threading
from langgraph_trimemory import TriMemory
from langgraph_trimemory.asynchronous import in_thread

class Writer:
    def write(self, key):
        threading.main_thread().join()
        memory.store.put(("late",), key, {})
    awrite = in_thread(write, threads=2)

memory, loop = TriMemory("agent.db"), asyncio.new_event_loop()
writes = [loop.create_task(Writer().awrite(key)) for key in "abcde"]
loop.run_until_complete(asyncio.sleep(0))
"""
    run_script(script, tmp_path)
    with TriMemory(tmp_path / "agent.db") as memory:
        assert sorted(item.key for item in memory.store.search(("late",))) == list("abcde")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
def test_a_forked_child_does_not_wait_for_its_parents_threads(tmp_path):
    script = """
import asyncio, os, threading
from langgraph_trimemory.asynchronous import in_thread

class Door:
    def enter(self):
        is_open.wait()
    aenter = in_thread(enter, threads=1)

is_open, loop = threading.Event(), asyncio.new_event_loop()
waiting = loop.create_task(Door().aenter())
loop.run_until_complete(asyncio.sleep(0))
child = os.fork()
is_open.set()
if child == 0:
    asyncio.run(asyncio.wait_for(Door().aenter(), 30))
else:
    loop.run_until_complete(waiting)
    assert os.waitpid(child, 0)[1] == 0
"""
    run_script(script, tmp_path)
