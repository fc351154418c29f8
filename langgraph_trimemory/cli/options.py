"""Options that several commands share, and opening what they name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from langgraph_trimemory.cli.terminal import printable
from langgraph_trimemory.errors import InvalidInputError

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel
    from langgraph.checkpoint.serde.base import SerializerProtocol

    from langgraph_trimemory.memory import TriMemory

database_option = click.option(
    "--db",
    "database",
    default="trimemory.db",
    envvar="TRIMEMORY_DB",
    show_default=True,
    show_envvar=True,
    metavar="PATH_OR_URL",
    help="A SQLite file or a postgresql:// URL.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")

_IS_SPACE = "trimemory.is_space"


def _note_space(context: click.Context, parameter: click.Parameter, is_space: bool) -> None:
    context.meta[_IS_SPACE] = is_space


def as_owner(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    """Read USER, which with `--space` is the name of a space."""
    if name is None or not context.meta.get(_IS_SPACE):
        return name
    from langgraph_trimemory.memory import Space

    return Space(name)


space_option = click.option(
    "--space", is_flag=True, is_eager=True, expose_value=False, callback=_note_space, help="USER is a space's name."
)


def serializer() -> "SerializerProtocol | None":
    """As in LangGraph's own tools, a key in the environment means encryption."""
    if not os.environ.get("LANGGRAPH_AES_KEY"):
        return None
    from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

    try:
        return EncryptedSerializer.from_pycryptodome_aes()
    except (ImportError, ValueError) as error:
        raise click.ClickException(str(error)) from error


def embeddings() -> "Embeddings | None":
    """Return the embeddings that TRIMEMORY_EMBEDDINGS names, so that a command ranks as the application does."""
    name = os.environ.get("TRIMEMORY_EMBEDDINGS")
    if not name:
        return None
    from langchain.embeddings import init_embeddings

    try:
        return init_embeddings(name)
    except Exception as error:  # each provider has errors of its own for a missing package or key
        raise InvalidInputError(f"TRIMEMORY_EMBEDDINGS: {error}") from error


@contextmanager
def open_memory(database: str, *, create: bool = False, user_id: str | None = None) -> Iterator["TriMemory"]:
    """With `user_id`, a user of whom nothing is remembered is an error."""
    from langgraph_trimemory.db import connect
    from langgraph_trimemory.memory import TriMemory

    serde, chosen = serializer(), embeddings()
    with connect(database, create=create) as db, TriMemory(db, serde=serde, embeddings=chosen) as memory:
        if user_id is not None:
            check_user(memory, user_id)
        yield memory


def check_user(memory: "TriMemory", user_id: str) -> None:
    from langgraph_trimemory.memory import Space

    if isinstance(user_id, Space):
        if user_id.name not in memory.spaces.list():
            raise InvalidInputError(f"There is no space {user_id.name!r}. `trimemory spaces list` lists them.")
    elif user_id not in memory.users():
        raise InvalidInputError(f"Nothing is remembered of {user_id!r}. `trimemory users` lists the users.")


def write_file(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}.") from error


def load_model(name: str) -> "BaseChatModel":
    """Return the chat model that `--model` names."""
    from langchain.chat_models import init_chat_model

    try:
        return init_chat_model(name)
    except Exception as error:  # each provider has errors of its own for a missing package or key
        raise click.BadParameter(printable(error), param_hint="--model") from error
