"""`memory.spaces`: the teams, projects and households that own a memory together."""

import builtins

from langgraph_trimemory.asynchronous import in_thread
from langgraph_trimemory.memory import members, owners
from langgraph_trimemory.memory.backend import Backend
from langgraph_trimemory.memory.control import tool_calls
from langgraph_trimemory.memory.identity import Space, person


class Spaces:
    """Keeps who belongs to each space. Each method takes a space's name, or a `Space`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def join(self, name: str, user_id: str) -> None:
        """Make the user a member, who can read all that the space holds. A space begins with its first member."""
        space, user = Space(name), person(user_id)
        with self._backend.owners.writing(user), self._backend.owners.writing(space) as tx:
            members.add(tx, space, user)

    def leave(self, name: str, user_id: str) -> None:
        """End the membership, if there is one. No later prompt of the user's draws on the space. Their words stay."""
        space, user = Space(name), person(user_id)
        with self._backend.db.write() as tx:
            owners.lock_user(tx, user)
            owners.lock_user(tx, space)
            members.remove(tx, space, user)
            tool_calls.mark_withdrawn(tx, [space], user)
        self._backend.remover.remove_withdrawn_searches()

    def members(self, name: str) -> builtins.list[str]:
        """Return the ids of the space's members, sorted."""
        return members.of_space(self._backend.db.lookups, Space(name))

    def of(self, user_id: str) -> builtins.list[str]:
        """Return the names of the user's spaces, sorted."""
        return [space.name for space in members.spaces_of(self._backend.db.lookups, person(user_id))]

    def list(self) -> builtins.list[str]:
        """Return the name of every space, sorted. One that has lost all its members stays until it is forgotten."""
        return [owner.name for owner in owners.all_owners(self._backend.db.lookups) if isinstance(owner, Space)]

    ajoin = in_thread(join)
    aleave = in_thread(leave)
    amembers = in_thread(members)
    aof = in_thread(of)
    alist = in_thread(list)
