"""Deciding who the user of a call is, when LangGraph's server may have signed someone in.

A client of that server chooses its own `user_id`. The server alone sets `langgraph_auth_user_id`.
"""

import warnings
from typing import Literal, get_args

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from langgraph_trimemory.compat import server
from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.identity import OwnershipError, person, run_of, setting

Mode = Literal["given", "authenticated"]

_SIGNED_IN = "langgraph_auth_user_id"


class Authentication:
    """Applies a memory's `identity=` to each call: "given" trusts `user_id`, and "authenticated" the server alone."""

    def __init__(self, mode: Mode) -> None:
        if mode not in get_args(Mode):
            raise InvalidInputError(f'identity must be "given" or "authenticated", not {str(mode)[:60]!r}.')
        self._is_required = mode == "authenticated"
        self._has_warned = False

    def user_of(self, config: RunnableConfig | None, context: object = None) -> str | None:
        """Return the user whose memory a call may use, or None if it is for nobody."""
        named = setting("user_id", config, context)
        given = None if named is None else person(named)
        signed_in = _signed_in(config)
        if self._is_required and signed_in is None:
            raise OwnershipError(
                'Nobody is signed in, and this memory has identity="authenticated". Give LangGraph\'s server an '
                'auth handler, or use identity="given" where your own code names the user.'
            )
        self._compare(given, signed_in)
        return signed_in if self._is_required else given

    def user_of_checkpoint(self, config: RunnableConfig | None) -> str | None:
        """Do as `user_of`, but let through a call outside any run that names nobody.

        The server reads and copies a thread's state in that way, after its own handlers have allowed it. To update
        a state, it passes the display name of whoever is signed in as the `user_id`, though that names no user.
        """
        if run_of(config or {}).control is not None:
            return self.user_of(config)
        given, caller = setting("user_id", config), server.route_user(config or {})
        if caller and given == caller.display_name:
            return caller.identity if self._is_required else None
        if given is None and _signed_in(config) is None:
            return None
        return self.user_of(config)

    @property
    def is_for_server(self) -> bool:
        """Whether LangGraph's server is what calls the checkpointer."""
        return self._is_required or server.is_server()

    @property
    def is_required(self) -> bool:
        """Whether only the server may say who the user is."""
        return self._is_required

    def check(self, user_id: str) -> None:
        """Hold a user who is named in Python against whoever is signed in to the run that makes the call."""
        self._compare(user_id, _signed_in(None))

    def acting_as(self, user_id: str) -> dict[str, str]:
        """Return the `configurable` entries for a run that this package starts for a user."""
        return {"user_id": user_id, _SIGNED_IN: user_id} if self._is_required else {"user_id": user_id}

    def _compare(self, given: str | None, signed_in: str | None) -> None:
        if given is None or signed_in is None or given == signed_in:
            return
        if self._is_required:
            raise OwnershipError(f"The user_id {given!r} is not that of the user who is signed in. Leave it out.")
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "A call's user_id is not that of the user who is signed in, and it was trusted. Unless only your own "
                'backend can sign in, any client can read any memory: use TriMemory(..., identity="authenticated").',
                stacklevel=1,
            )


def _signed_in(config: RunnableConfig | None) -> str | None:
    """Look in the call's config, then in its run's, since a node may pass on a config of its own making."""
    for source in (config, var_child_runnable_config.get()):
        configurable = (source or {}).get("configurable") or {}
        if configurable.get(_SIGNED_IN) not in (None, ""):  # a server with no auth handler gives ""
            return person(configurable[_SIGNED_IN])
    return None
