"""`trimemory approvals`."""

import getpass

import click

from langgraph_trimemory.cli.options import database_option, json_option, open_memory
from langgraph_trimemory.cli.terminal import print_json, print_records


@click.command()
@click.option("--approve", metavar="CASE", help="Approve this case.")
@click.option("--decline", metavar="CASE", help="Decline this case.")
@click.option("--by", metavar="NAME", help="Who decides.  [default: your login name]")
@database_option
@json_option
def approvals(approve: str | None, decline: str | None, by: str | None, database: str, as_json: bool) -> None:
    """List the cases that wait for a person, or decide one.

    A refund from the local shop is paid at once. With a shop or a workflow of your own, the decision is recorded,
    and your application acts on it at the customer's next message, or when it calls agent.retry().
    """
    from langgraph_trimemory.memory.memory import backend_of
    from langgraph_trimemory.memory.values import build
    from langgraph_trimemory.support import REFUND, SupportAgent
    from langgraph_trimemory.support.ledger import Ledger
    from langgraph_trimemory.support.record import Decision
    from langgraph_trimemory.support.shop.local import holds_order

    if approve and decline:
        raise click.UsageError("Give --approve or --decline, not both.")
    with open_memory(database) as memory:
        ledger = Ledger(backend_of(memory))
        if not (case_id := approve or decline):
            hidden = set() if as_json else {"workflow", "order_id", "amount", "currency"}
            print_records(
                "Waiting for approval", [each.model_dump(exclude=hidden) for each in ledger.pending()], as_json
            )
            return
        decision = build(Decision, approved=bool(approve), by=getpass.getuser() if by is None else by)
        _, record = ledger.decide(case_id, decision)
        outcome = "recorded"
        if (record.workflow, record.version) == (REFUND.name, REFUND.version) and holds_order(
            memory, record.user_id, record.order_id
        ):
            outcome = SupportAgent(memory).resolve(case_id, approved=decision.approved, by=decision.by)
    if as_json:
        print_json({"case_id": case_id, "outcome": outcome})
    else:
        click.echo(f"Case {case_id}: {outcome}.")
