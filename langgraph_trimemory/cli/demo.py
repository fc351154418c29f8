"""`trimemory demo`."""

from itertools import product

import click
from rich.padding import Padding
from rich.text import Text

from langgraph_trimemory.cli.options import open_memory
from langgraph_trimemory.cli.terminal import console
from langgraph_trimemory.cli.views import print_gates, print_layers

_USER = "u_001"
_SMALL_TALK = "…"
_SCRIPT = {
    "a: a refund, with a follow-up": [
        "Please answer briefly. Can I get a refund for ORD-1001?",
        "Then when will it arrive?",
        "Yes, go ahead",
    ],
    "b: a new thread, and still brief": ["I want my money back for ord 1002"],
    "c: it remembers what it decided": ["Why was my last refund refused?"],
    "d: an invoice": ["Please send the invoice for ORD-1002", "Example Ltd, 1 Sample Street, Testville"],
    "e: a fact, and much else": ["By the way, my dog is called Biscotti", _SMALL_TALK],
    "f: recalled with no language model": ["What is my dog called?", "Are you sure?"],
}
_SUBJECTS = "loops recursion testing plotting regression classes generators decorators clustering pandas".split()
_OPINIONS = "clear hard short long useful dry fun rushed thorough confusing".split()


@click.command()
def demo() -> None:
    """Run a scripted conversation, then show the four layers and the gate. Nothing is saved."""
    from langgraph_trimemory.memory.retrievers import default_encoder
    from langgraph_trimemory.support import SupportAgent

    out, gates = console(), []
    out.print("Loading the encoder…", style="dim")
    default_encoder()
    with open_memory(":memory:", create=True) as memory:
        agent = SupportAgent(memory)
        for scene, lines in _SCRIPT.items():
            thread = scene[0]
            out.print(f"\nThread {scene}", style="bold")
            for line in lines:
                if line == _SMALL_TALK:
                    said = [
                        (("user", f"The lesson on {a} was {b}."), ("ai", "Noted."))
                        for a, b in product(_SUBJECTS, _OPINIONS)
                    ]
                    memory.sessions.append(thread, [message for pair in said for message in pair], user_id=_USER)
                    out.print(f"  ({2 * len(said)} more messages)", style="dim")
                    continue
                reply = agent.chat(line, user_id=_USER, thread_id=thread)
                attached = "".join(f" [{document.filename}]" for document in reply.documents)
                out.print(
                    Text.assemble("  ", (line, "cyan")),
                    Padding(Text.assemble(reply.text, (attached, "dim")), (0, 0, 0, 6), expand=False),
                )
                gates += [(line, reply.gate)] if reply.gate else []
        out.print("\nAnother user asks", style="bold")
        reply = agent.chat(line := "What is my dog called?", user_id="u_002", thread_id="g")
        out.print(Text.assemble("  ", (line, "cyan"), f"\n      {reply.text}"))
        print_layers(agent.snapshot(_USER, "a"))
    print_gates("The gate: where each question looked", "question", list(gates))
