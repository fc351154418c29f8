"""Learning from what a user has just written: the profile by rule, and more by an extractor if there is one."""

from dataclasses import replace

from langchain_core.language_models import BaseChatModel

from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.notes.note import Noted
from langgraph_trimemory.memory.notes.store import NoteStore
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.memory.profile.extraction import Claim, claims_by_model, claims_by_rule
from langgraph_trimemory.memory.profile.slots import Fact, Slots
from langgraph_trimemory.memory.profile.topics import topic_wishes
from langgraph_trimemory.memory.recall.passages import Passage
from langgraph_trimemory.text.sentences import own_sentences, own_spans

_STATED = 0.6  # the confidence from which an extractor's fact becomes a note


class Learner:
    def __init__(self, slots: Slots, notes: NoteStore, owners: Owners, extractor: BaseChatModel | None) -> None:
        self._slots, self._notes = slots, notes
        self._owners = owners
        self._extractor = extractor

    def observe(
        self, user: str, said: Passage, *, row: int | None = None, before: str = "", extract: bool = True
    ) -> list[Fact]:
        """Returns the facts written. `row` is the message's in the log, and `before` the user's message before it."""
        sentences = own_sentences(said.text)
        claims, wishes = list(claims_by_rule(sentences)), list(topic_wishes(sentences, before))
        if self._extractor is None or not extract or not sentences:
            return self._slots.learn(user, claims, wishes, said.id)
        with self._owners.guard(user):  # the user may be erased while the model thinks
            extracted = claims_by_model(self._extractor, sentences, list(self._slots.in_force(user)))
            self._note(user, said, row, extracted)
            return self._slots.learn(user, [*claims, *_one_for_each_key(extracted)], wishes, said.id)

    def _note(self, user: str, said: Passage, row: int | None, claims: list[Claim]) -> None:
        """A slot holds one value, so a second allergy would replace the first. As notes, both stay."""
        quoted = [_folded(claim.source or "") for claim in claims if claim.confidence >= _STATED]
        known = {note.text for note in self._notes.stored(user)} if row is None else set()
        notes = []
        for span in own_spans(said.text):
            text = said.text[slice(*span)]
            if text not in known and any(quote in _folded(text) or _folded(text) in quote for quote in quoted):
                note = Noted(text, "fact", "", 1.0, said.created_at or values.now())
                notes.append(replace(note, message=row, span=span, thread_id=said.thread_id) if row else note)
        if notes:
            self._notes.confirm(user, notes)


def _one_for_each_key(claims: list[Claim]) -> list[Claim]:
    return list({claim.key: claim for claim in claims}.values())


def _folded(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())
