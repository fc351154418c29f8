"""`trimemory chat`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click
from rich.text import Text

from langgraph_trimemory.cli.options import database_option, load_model, open_memory, write_file
from langgraph_trimemory.cli.terminal import console, printable
from langgraph_trimemory.cli.views import print_layers


@click.command()
@click.option("--user", default="u_001", show_default=True, help="u_001 has two sample orders.")
@click.option("--thread", help="[default: USER/chat]")
@click.option("--model", metavar="PROVIDER:NAME", help="A LangChain chat model, for open questions.")
@database_option
def chat(user: str, thread: str | None, model: str | None, database: str) -> None:
    """Talk to the support agent. It remembers between runs.

    Type /memory to see the four layers, and /quit or Ctrl-D to leave. Invoices are saved in the current folder.
    """
    from langgraph_trimemory.memory.memory import backend_of
    from langgraph_trimemory.memory.snapshot import snapshot_with_notes
    from langgraph_trimemory.support import SupportAgent

    llm, thread = load_model(model) if model else None, thread or f"{user}/chat"
    with open_memory(database, create=True) as memory:
        agent = SupportAgent(memory, model=llm)
        console().print(printable(f"You are {user}, in thread {thread}. Type /memory or /quit."), style="dim")
        for line in _lines():
            if line == "/memory":
                print_layers(snapshot_with_notes(backend_of(memory), user, thread))
                continue
            with console(stderr=True).status(""):
                reply = agent.chat(line, user_id=user, thread_id=thread)
            if not reply.text:
                console().print("A person has this conversation. See `trimemory approvals`.", style="dim")
                continue
            console().print(Text.assemble(("agent> ", "bold green"), printable(reply.text)), soft_wrap=True)
            for document in reply.documents:
                write_file(Path(document.filename), document.content)
                console().print(printable(f"Saved {document.filename}"), style="dim")


def _lines() -> Iterator[str]:
    while True:
        try:
            line = input("you> " if sys.stdin.isatty() else "").strip()
        except (EOFError, KeyboardInterrupt):
            return
        if line in ("/quit", "/exit"):
            return
        if line:
            yield line
