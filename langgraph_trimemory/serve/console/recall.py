"""For debugging recall: a user's threads, what each turn recalled, search, and what a new question would get."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from langgraph_trimemory.chat import Excerpt, TriMemoryChatModel
from langgraph_trimemory.errors import InvalidInputError, TriMemoryError
from langgraph_trimemory.serve.console.visit import PAGE_SIZE, Visit

_THREADS = 25  # on a page; the start of each is read
_HITS = 30
_OFFERED = 200  # of the latest threads, for a question to be asked in
_BUDGET = TriMemoryChatModel.model_fields["token_budget"].default


def threads(visit: Visit) -> Response:
    user_id, inspector = visit.known_user(), visit.site.inspector
    activity = inspector.activity(user_id)
    wanted = visit.query.get("q", "").strip().casefold()
    page = visit.paged([thread_id for thread_id in activity if wanted in thread_id.casefold()], _THREADS)
    openings = {thread_id: inspector.transcript(user_id, thread_id, page_size=1) for thread_id in page.items}
    return visit.show("threads.html", user=user_id, page=page, activity=activity, openings=openings)


def thread(visit: Visit) -> Response:
    user_id, thread_id = visit.known_user(), visit.ids["thread"]
    page = visit.query.get("message") or visit.page_number()
    try:
        transcript = visit.site.inspector.transcript(user_id, thread_id, page=page, page_size=PAGE_SIZE)
    except InvalidInputError as error:
        raise HTTPException(404, str(error)) from error
    turns: list[list[Excerpt]] = []
    for message in transcript.messages:
        if message.role == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return visit.show("thread.html", user=user_id, thread=thread_id, transcript=transcript, turns=turns)


def search(visit: Visit) -> Response:
    user_id, query, hits = visit.known_user(), visit.query, None
    if "q" in query:
        try:
            hits = visit.memory.search(
                user_id,
                query["q"],
                limit=_HITS,
                scope=query.get("scope"),
                since=query.get("since"),
                until=query.get("until"),
            )
        except TriMemoryError as error:
            visit.error = str(error)
    return visit.show("search.html", user=user_id, hits=hits, limit=_HITS, scopes=visit.memory.scopes(user_id))


def explain(visit: Visit) -> Response:
    user_id, query, found = visit.known_user(), visit.query, None
    budget = query.get("budget", str(_BUDGET))
    if "q" in query:
        try:
            found = visit.site.inspector.explain(
                user_id,
                query["q"],
                thread_id=query.get("thread"),
                scope=query.get("scope"),
                token_budget=_whole_number(budget),
                why=query.get("why"),
            )
        except TriMemoryError as error:
            visit.error = str(error)
    offered = list(visit.site.inspector.activity(user_id))[:_OFFERED]
    if "thread" in query and query["thread"] not in offered:
        offered.append(query["thread"])
    scopes = visit.memory.scopes(user_id)
    return visit.show("explain.html", user=user_id, found=found, threads=offered, scopes=scopes, budget=budget)


def _whole_number(typed: str) -> int:
    try:
        return int(typed)
    except ValueError:
        raise InvalidInputError(f"The budget must be a whole number of tokens, not {typed!r}.") from None
