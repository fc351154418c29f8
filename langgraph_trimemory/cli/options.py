"""Options that several commands share."""

import click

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
