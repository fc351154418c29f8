"""An explanation as one HTML page, from the console's templates. The page may load and run nothing."""

from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from langgraph_trimemory.cli.views import layer_views

if TYPE_CHECKING:
    from langgraph_trimemory.chat import Explanation
    from langgraph_trimemory.memory import TriMemory


def page(memory: "TriMemory", found: "Explanation", layers: Mapping[str, Any]) -> str:
    from langgraph_trimemory.chat.excerpt import of_entry
    from langgraph_trimemory.memory.memory import backend_of
    from langgraph_trimemory.serve.pages import render

    places = dict.fromkeys(found.window, "window")
    places |= {quote.message_id: "recalled" for quote in found.recalled if quote.message_id}
    timeline = {}  # for each thread, its runs of messages that have one place in the prompt
    for thread_id in memory.threads(found.user_id):
        logged = [of_entry(entry) for entry in backend_of(memory).log.entries(thread_id)]
        messages = [each for each in logged if each.scope in (None, found.scope) or each.message_id in places]
        runs = groupby(messages, lambda message: places.get(str(message.message_id), ""))
        if messages:
            timeline[thread_id] = [(place, list(run)) for place, run in runs]
    return render("explanation_page.html", found=found, timeline=timeline, layers=layer_views(layers))
