"""For debugging recall: a user's threads, what each turn recalled, and what a new question would get."""

from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response

from langgraph_trimemory.chat import Excerpt, Explanation, TriMemoryChatModel
from langgraph_trimemory.errors import InvalidInputError, NotFoundError, TriMemoryError
from langgraph_trimemory.serve.console.visit import PAGE_SIZE, Visit
from langgraph_trimemory.serve.conversations import conversations

_THREADS = 25  # on a page; the start of each is read
_OFFERED = 200  # of the latest threads, for a question to be asked in
_BUDGET = TriMemoryChatModel.model_fields["token_budget"].default


def threads(visit: Visit) -> Response:
    user_id, inspector = visit.known_user(), visit.site.inspector
    activity = conversations(inspector, user_id)
    wanted = visit.query.get("q", "").strip().casefold()
    page = visit.paged([thread_id for thread_id in activity if wanted in thread_id.casefold()], _THREADS)
    openings = {thread_id: inspector.transcript(user_id, thread_id, page_size=1) for thread_id in page.items}
    return visit.show("threads.html", user=user_id, page=page, activity=activity, openings=openings)


def thread(visit: Visit) -> Response:
    user_id, thread_id = visit.known_user(), visit.ids["thread"]
    page = visit.query.get("message") or visit.page_number()
    abandoned = "abandoned" in visit.query
    try:
        transcript = visit.site.inspector.transcript(
            user_id, thread_id, page=page, page_size=PAGE_SIZE, abandoned=abandoned
        )
    except InvalidInputError as error:
        raise HTTPException(404, str(error)) from error
    turns: list[list[Excerpt]] = []
    for message in transcript.messages:
        if message.role == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return visit.show(
        "thread.html", user=user_id, thread=thread_id, transcript=transcript, turns=turns, abandoned=abandoned
    )


def explain(visit: Visit) -> Response:
    user_id, query, found = visit.known_user(), visit.query, None
    budget = query.get("budget", str(_BUDGET))
    if "q" in query:
        try:
            found = _explained(visit, user_id, _whole_number(budget))
        except TriMemoryError as error:
            visit.error = str(error)
    offered = list(conversations(visit.site.inspector, user_id))[:_OFFERED]
    if "thread" in query and query["thread"] not in offered:
        offered.append(query["thread"])
    scopes = visit.memory.scopes(user_id)
    return visit.show("explain.html", user=user_id, found=found, threads=offered, scopes=scopes, budget=budget)


def _explained(visit: Visit, user_id: str, budget: int) -> Explanation:
    """Explain the question. If the expected words are nowhere, say so above the rest."""
    query = visit.query
    ask = partial(
        visit.site.inspector.explain, thread_id=query.get("thread"), scope=query.get("scope"), token_budget=budget
    )
    try:
        return ask(user_id, query["q"], why=query.get("why"))
    except NotFoundError as error:
        visit.error = str(error)
        return ask(user_id, query["q"])


def _whole_number(typed: str) -> int:
    try:
        return int(typed)
    except ValueError:
        raise InvalidInputError(f"The budget must be a whole number of tokens, not {typed!r}.") from None
