"""Real processes that start quickly: each is forked from a server that has done the imports, and nothing else."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(["tests.preload"])


def in_process(function, *arguments):
    """The result of a call in a new process."""
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()
