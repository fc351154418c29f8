"""`trimemory approvals`."""

import getpass
from typing import TYPE_CHECKING

import click

from langgraph_trimemory.cli.options import database_option, json_option, open_memory
from langgraph_trimemory.cli.terminal import print_json, print_records, printable, shortened

if TYPE_CHECKING:
    from langgraph_trimemory.support import PendingCase

_LISTED_REASON = 200  # characters


@click.command()
@click.option("--approve", metavar="CASE", help="Approve this case.")
@click.option("--decline", metavar="CASE", help="Decline this case.")
@click.option("--by", metavar="NAME", help="Who decides.  [default: your login name]")
@click.option("--show", metavar="CASE", help="Show this case, with its conversation and earlier decisions.")
@click.option("--write", nargs=2, metavar="CASE TEXT", help="Write to this case's customer.")
@click.option("--close", metavar="CASE", help="Close this conversation, so that the agent answers again.")
@click.option("--amount", metavar="AMOUNT", help="With --approve: a smaller amount, such as 12.50 or 12,50.")
@click.option("--note", metavar="TEXT", help="A note for colleagues. The customer does not see it.")
@database_option
@json_option
def approvals(
    approve: str | None,
    decline: str | None,
    by: str | None,
    show: str | None,
    write: tuple[str, str] | None,
    close: str | None,
    amount: str | None,
    note: str | None,
    database: str,
    as_json: bool,
) -> None:
    """List the cases that wait for a person or are approved and unpaid, or act on one.

    A refund from the local shop is paid at once. With a shop or a workflow of your own, the decision is recorded,
    and your application acts on it at the customer's next message, or when it calls agent.retry().
    """
    from langgraph_trimemory.support import Approvals

    chosen = [each for each in (approve, decline, show, write and write[0], close) if each is not None]
    if len(chosen) > 1:
        raise click.UsageError("Give only one of --approve, --decline, --show, --write and --close.")
    if amount is not None and approve is None:
        raise click.UsageError("--amount goes with --approve.")
    if note is not None and (approve, decline, close) == (None, None, None):
        raise click.UsageError("--note goes with --approve, --decline or --close.")
    with open_memory(database) as memory:
        desk = Approvals(memory)
        if not chosen:
            _list(desk.pending(), as_json)
            return
        if show is not None:
            _show(desk.pending(), show, as_json)
            return
        case_id, by = chosen[0], getpass.getuser() if by is None else by
        if write:
            desk.write(case_id, write[1], by=by)
            outcome = "written"
        elif close is not None:
            outcome = desk.close(case_id, by=by, note=note)
        else:
            outcome = desk.resolve(case_id, approved=approve is not None, by=by, note=note, amount=amount)
    if as_json:
        print_json({"case_id": case_id, "outcome": outcome})
    else:
        click.echo(f"Case {case_id}: {outcome}.")


def _list(cases: "list[PendingCase]", as_json: bool) -> None:
    if as_json:
        print_json([case.model_dump() for case in cases])
        return
    if not cases:
        click.echo("Nothing waits for a person.")
    for case in cases:
        _print_heading(case, shortened(case.reason, _LISTED_REASON))


def _show(cases: "list[PendingCase]", case_id: str, as_json: bool) -> None:
    case = next((each for each in cases if each.case_id == case_id), None)
    if case is None:
        raise click.ClickException(f"There is no pending case {case_id!r}. `trimemory approvals` lists them.")
    if as_json:
        print_json(case.model_dump())
        return
    _print_heading(case, case.reason)
    lines = [
        {"created_at": line.created_at, "from": line.by or line.role, "text": line.text} for line in case.transcript
    ]
    print_records("Conversation", lines, as_json=False)
    print_records("Earlier decisions", [each.model_dump() for each in case.earlier_decisions], as_json=False)


def _print_heading(case: "PendingCase", reason: str) -> None:
    """The reason is on one line, so that a customer's words cannot pass for another case."""
    click.echo(printable(f"{case.case_id}  {case.kind}  {case.user_id}  {case.opened_at:%Y-%m-%d %H:%M}"))
    if case.kind == "unpaid" and case.amount is not None:
        click.echo(printable(f"  Approved, and not paid yet: {case.amount} {case.currency or ''}"))
    click.echo(printable(f"  {' '.join(case.summary.split())}\n  Reason: {' '.join(reason.split())}"))
