"""The `trimemory` command: finds the subcommand, and reports a user's mistake without a traceback."""

from importlib import import_module

import click

from langgraph_trimemory.cli.terminal import printable
from langgraph_trimemory.errors import TriMemoryError

# Imported on demand, so that one command does not pay for the imports of the others.
_COMMANDS = {
    "approvals": "approvals:approvals",
    "chat": "chat:chat",
    "console": "serving:console",
    "delete": "removing:delete",
    "demo": "demo:demo",
    "documents": "documents:documents",
    "expire": "removing:expire",
    "explain": "explain:explain",
    "export": "inspecting:export",
    "forget": "removing:forget",
    "import": "importing:import_",
    "mcp": "serving:mcp",
    "policies": "policies:policies",
    "prune": "upkeep:prune",
    "reflect": "reflecting:reflect",
    "search": "search:search",
    "show": "inspecting:show",
    "spaces": "spaces:spaces",
    "threads": "inspecting:threads",
    "train-gate": "training:train_gate",
    "users": "inspecting:users",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, attribute = _COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), attribute)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except TriMemoryError as error:
            message = printable(str(error))
            if "`serde=`" in message:  # an argument that only Python can give
                message += " This command takes that key from LANGGRAPH_AES_KEY."
            raise click.ClickException(message) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="langgraph_trimemory")
def main() -> None:
    """A memory that lasts, for LangGraph agents."""
