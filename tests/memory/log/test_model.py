"""Random conversations, held against a plain model of which messages the log must keep. Each has words of its own."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from random import Random

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langgraph_trimemory import TriMemory
from tests.seeds import seeds


@dataclass(eq=False)
class Said:
    kind: type
    text: str
    id: str
    is_deleted: bool = False
    beside: list = field(default_factory=list)  # what followed it at the same moment, and is not in the history


class Client:
    """It holds one thread's history, never learns of a deletion, and talks to either of two workers."""

    def __init__(self, url, seed, ids):
        self.open = lambda: TriMemory(url)
        self.random, self.ids, self.numbers = Random(f"{seed} {ids}"), ids, count()
        self.workers = [self.open(), self.open()]
        self.history, self.forks, self.said = [], [], []
        self.undecided = set()  # texts that may be live or not: an edit with no id may have meant either of two turns

    @property
    def memory(self):
        return self.random.choice(self.workers)

    def new(self, kind, id_=None):
        number = next(self.numbers)
        self.said.append(Said(kind, f"{kind.__name__} number {number}.", id_ or f"id {number}"))
        return self.said[-1]

    def message(self, said):
        ids = {"stable": said.id, "none": None, "fresh": f"fresh {next(self.numbers)}"}
        return said.kind(said.text, id=ids[self.ids])

    def send(self, history, known):
        """Return the row to answer. The history may be trimmed, down to the last four of its `known` messages."""
        start = self.random.choice([0, self.random.randrange(max(known - 3, 1))])
        messages = [self.message(said) for said in history[start:]]
        aligned = self.memory._backend.log.align("t", messages, user_id="u")
        shown = {message.text for message in aligned.messages}
        assert shown.isdisjoint(said.text for said in self.said if said.is_deleted)
        return aligned.ids[-1]

    def answer(self, row):
        reply = self.new(AIMessage)
        self.memory._backend.log.reply("t", row, [self.message(reply)], user_id="u", run_id=None)
        return reply

    def turn(self, id_=None):
        self.history.append(self.new(HumanMessage, id_))
        self.history.append(self.answer(self.send(self.history, len(self.history) - 1)))

    def newest_alone(self):
        question = self.new(HumanMessage)
        self.history += [question, self.answer(self.send([question], 0))]

    def cut(self, place):
        """Take the history back to before this place."""
        self.undecided.update(said.text for said in self.history[place - 1].beside)
        for said in self.history[place:]:
            said.beside = []
        del self.history[place:]

    def questions(self):
        return [place for place, said in enumerate(self.history) if said.kind is HumanMessage and place > 0]

    def edit(self):
        place = self.random.choice(self.questions())
        edited = self.history[place]
        self.forks = [list(self.history)]
        self.cut(place)
        self.turn(self.random.choice([edited.id, None]))

    def return_to_fork(self):
        if self.forks:
            fork = self.forks.pop()
            self.cut(next(place for place, said in enumerate(self.history) if said is not fork[place]))
            self.history = fork
            self.turn()

    def regenerate(self):
        place = self.questions()[-1]
        if not self.history[place].is_deleted:  # to end a call with it would be to say it again
            self.forks = []
            self.cut(place + 1)
            self.history.append(self.answer(self.send(self.history, len(self.history))))

    def fail_and_edit(self):
        failed = [*self.history, self.new(HumanMessage)]
        self.send(failed, len(self.history))
        self.memory._backend.failures.record_once("t", TimeoutError(), [self.message(failed[-1])], "u")
        self.turn()

    def two_turns_at_once(self):
        turns = [[self.new(HumanMessage)], [self.new(HumanMessage)]]
        rows = [self.send([*self.history, *turn], len(self.history)) for turn in turns]
        for number in self.random.sample([0, 1], 2):
            turns[number].append(self.answer(rows[number]))
        self.go_on_from(turns)

    def two_replies_at_once(self):
        self.history.append(self.new(HumanMessage))
        rows = [self.send(self.history, len(self.history) - 1) for _ in range(2)]
        self.go_on_from([[self.answer(row)] for row in rows])

    def go_on_from(self, branches):
        """The client keeps one of the two or both, in either order."""
        first, second = self.random.sample(branches, 2)
        known = len(self.history)
        self.history[-1].beside += second
        self.history += first
        self.check()
        if self.random.random() < 0.5:
            del self.history[known - 1].beside[-len(second) :]
            self.history += second
        self.history.append(self.new(HumanMessage))
        self.history.append(self.answer(self.send(self.history, known)))

    def delete(self):
        entry = self.random.choice(self.memory.sessions.entries("t"))
        if not entry.deleted:
            self.memory.delete("u", entry.message_id)
            for said in self.said:  # the earlier wordings under its id go with it
                said.is_deleted |= said.text == entry.message.text or said.id == entry.message.id

    def restart(self):
        self.workers.pop(0).close()
        self.workers.append(self.open())

    def check(self):
        entries = self.memory.sessions.entries("t", forks=True)
        assert {entry.message.text for entry in entries}.isdisjoint(said.text for said in self.said if said.is_deleted)
        live = [entry.message.text for entry in entries if entry.live and not entry.deleted]
        in_history = [said.text for said in self.history if not said.is_deleted]
        beside = [other.text for said in self.history for other in said.beside if not other.is_deleted]
        assert Counter(live).keys() - self.undecided == {*in_history, *beside} - self.undecided
        assert [text for text in live if text in in_history] == in_history
        assert len(live) == len(set(live))


@pytest.mark.parametrize("at_once", [False, True], ids=["in turn", "at once"])
@pytest.mark.parametrize("seed", seeds(3))
def test_the_log_keeps_all_that_was_said_and_not_edited_away_once(database_url, seed, at_once):
    client = Client(database_url, seed, ["stable", "none", "fresh"][seed % 3])
    weights = {
        client.turn: 4,
        client.newest_alone: 1,
        client.edit: 3,
        client.return_to_fork: 2,
        client.regenerate: 2,
        client.fail_and_edit: 1,
        client.delete: 2,
        client.restart: 1,
        client.two_turns_at_once: 3 * at_once,
        client.two_replies_at_once: 2 * at_once,
    }
    try:
        client.turn()
        client.turn()
        for step in client.random.choices(list(weights), list(weights.values()), k=30):
            print(step.__name__)
            step()
            client.check()
    finally:
        for worker in client.workers:
            worker.close()
