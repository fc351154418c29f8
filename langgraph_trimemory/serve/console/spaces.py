"""The spaces and their members. What a space remembers is shown on the same screens as a user's memory."""

from starlette.responses import Response

from langgraph_trimemory.serve.console.visit import Notice, Visit


def listing(visit: Visit) -> Response:
    """Show a page of the spaces, each with its members."""
    page = visit.paged(visit.memory.spaces.list())
    members = {name: visit.memory.spaces.members(name) for name in page.items}
    return visit.show("spaces.html", page=page, members=members)


def join(visit: Visit) -> Response:
    """Add the user who was typed in to the space."""
    space, user_id = visit.form.get("space", "").strip(), visit.form.get("member", "").strip()
    visit.memory.spaces.join(space, user_id)
    return visit.done(Notice(f"{user_id} is a member of {space}."))


def leave(visit: Visit) -> Response:
    """Take a member out of the space."""
    space, user_id = visit.form.get("space", ""), visit.form.get("member", "")
    visit.memory.spaces.leave(space, user_id)
    return visit.done(Notice(f"{user_id} has left {space}.", ["What they said there stays."]))
