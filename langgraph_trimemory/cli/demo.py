"""`trimemory demo`."""

from itertools import product
from typing import TYPE_CHECKING

import click
from rich.padding import Padding
from rich.text import Text

from langgraph_trimemory.cli.options import open_memory
from langgraph_trimemory.cli.terminal import console
from langgraph_trimemory.cli.views import print_gates, print_layers

if TYPE_CHECKING:
    from langgraph_trimemory.memory import TriMemory

_USER = "u_001"
_ASSISTANTS_USER = "u_003"
_ONCE_SAID = ["Always answer in Spanish.", "I'm allergic to peanuts."]
_REQUEST = "Suggest a restaurant for tonight"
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
    from langgraph_trimemory.memory.memory import backend_of
    from langgraph_trimemory.memory.retrievers import default_encoder
    from langgraph_trimemory.memory.snapshot import snapshot_with_notes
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
                    said = memory.sessions.append(thread, _small_talk(), user_id=_USER)
                    out.print(f"  ({len(said)} more messages)", style="dim")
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
        _show_notes(memory)
        print_layers(snapshot_with_notes(backend_of(memory), _USER, "a"))
    print_gates("The gate: where each question looked", "question", list(gates))


def _show_notes(memory: "TriMemory") -> None:
    """What a model is sent for a request that names neither the user's instruction nor their allergy."""
    from langchain_core.messages import BaseMessage
    from langchain_core.runnables import RunnableLambda

    from langgraph_trimemory.chat import TriMemoryChatModel

    out = console()
    out.print("\nAny chat model, for a user who once said", style="bold")
    for line in _ONCE_SAID:
        out.print(Text(f"  {line}", "cyan"))
        memory.sessions.append("long ago", [("user", line)], user_id=_ASSISTANTS_USER)
    memory.sessions.append("since", _small_talk(), user_id=_ASSISTANTS_USER)
    out.print("is sent this for a new request", style="bold")

    def show(prompt: list[BaseMessage]) -> None:
        out.print(Padding(Text(prompt[-1].text), (0, 0, 0, 2), expand=False))

    model = TriMemoryChatModel(RunnableLambda(show), memory=memory, record=False)
    model.invoke(_REQUEST, {"configurable": {"user_id": _ASSISTANTS_USER}})


def _small_talk() -> list[tuple[str, str]]:
    said = []
    for subject, opinion in product(_SUBJECTS, _OPINIONS):
        said += [("user", f"The lesson on {subject} was {opinion}."), ("ai", "Noted.")]
    return said
