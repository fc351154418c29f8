"""One conversation, each message of which goes to another stateless worker.

python postgres_workers.py postgresql://localhost/agents
"""

import multiprocessing
import os
import sys

from langgraph_trimemory import TriMemory
from langgraph_trimemory.support import SupportAgent


def serve(url: str, inbox: multiprocessing.Queue, outbox: multiprocessing.Queue) -> None:
    with TriMemory(url) as memory:
        agent = SupportAgent(memory)
        for message_id, text in iter(inbox.get, None):
            reply = agent.chat(text, user_id="u_001", thread_id="web", message_id=message_id)
            outbox.put(f"worker {os.getpid()}: {reply.text}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    inboxes, outbox = [multiprocessing.Queue() for _ in range(2)], multiprocessing.Queue()
    workers = [
        multiprocessing.Process(target=serve, args=(sys.argv[1], inbox, outbox), daemon=True) for inbox in inboxes
    ]
    for worker in workers:
        worker.start()
    # The last is a retried request: it gets the same reply, and pays nothing.
    for number, message in enumerate([("1", "Can I get a refund for ORD-1001?"), ("2", "Yes"), ("2", "Yes")]):
        inboxes[number % len(inboxes)].put(message)
        print(outbox.get(timeout=300))
    for inbox, worker in zip(inboxes, workers, strict=True):
        inbox.put(None)
        worker.join()
