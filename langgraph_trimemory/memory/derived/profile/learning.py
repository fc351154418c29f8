"""Learning from what a user has just written: the profile by rule, and more by an extractor if there is one."""

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from langgraph_trimemory.memory import values
from langgraph_trimemory.memory.derived.notes.note import Noted
from langgraph_trimemory.memory.derived.notes.store import NoteStore
from langgraph_trimemory.memory.derived.profile.extraction import STYLE, Proposal, proposals_by_model, proposals_by_rule
from langgraph_trimemory.memory.derived.profile.slots import Fact, Said, Slots
from langgraph_trimemory.memory.derived.profile.topics import TopicWish, topic_wishes
from langgraph_trimemory.memory.log.log import Log
from langgraph_trimemory.memory.log.passages import USER, Passage, logged_passage, passage_of
from langgraph_trimemory.memory.owners import Owners
from langgraph_trimemory.text.credentials import find_credentials
from langgraph_trimemory.text.ends import stated_end
from langgraph_trimemory.text.sentences import own_sentences, own_spans

_STATED = 0.6  # the confidence from which an extractor's fact becomes a note


class Learner:
    """Writes the profile from the user's own sentences."""

    def __init__(
        self,
        slots: Slots,
        notes: NoteStore,
        log: Log,
        owners: Owners,
        extractor: BaseChatModel | None,
        *,
        masks_secrets: bool,
    ) -> None:
        self._slots, self._notes, self._log = slots, notes, log
        self._owners = owners
        self._extractor = extractor
        self._masks_secrets = masks_secrets

    def observe(
        self, user: str, said: Passage, *, row: int | None = None, before: str = "", extract: bool = True
    ) -> list[Fact]:
        """Return the facts that it writes. `row` is the message's in the log, and `before` the user's last text."""
        sentences = [each for each in own_sentences(said.own_text) if not self._is_secret(each)]
        proposals, wishes = _by_rule(sentences, before)
        if self._extractor is None or not extract or not sentences:
            return self._learn(user, said, row, proposals, wishes, [])
        with self._owners.guard(user):  # the user may be erased while the model thinks
            extracted = proposals_by_model(self._extractor, sentences, list(self._slots.in_force(user, said.scope)))
            return self._learn(user, said, row, proposals, wishes, extracted)

    def observe_logged(self, user: str, messages: Sequence[BaseMessage], rows: Sequence[int | None]) -> None:
        """Learn from the user's own among messages that were just logged. One with no row is only their context."""
        passages = zip(map(passage_of, messages), rows, strict=True)
        own = [(passage, row) for passage, row in passages if passage.role == USER]
        before = ""
        for number, (passage, row) in enumerate(own, 1):
            # A history that arrives all at once must not cost a model call for each of its messages.
            extract = self._extractor is not None and number == len(own)
            if row and (extract or any(_by_rule(own_sentences(passage.text), before))):
                for entry in self._log.by_id([row]):
                    if entry.space is None:  # all members would read a space's profile
                        self.observe(user, logged_passage(entry), row=row, before=before, extract=extract)
            before = passage.text

    def _is_secret(self, sentence: str) -> bool:
        return self._masks_secrets and bool(find_credentials(sentence))

    def _learn(
        self,
        user: str,
        said: Passage,
        row: int | None,
        proposals: list[Proposal],
        wishes: list[TopicWish],
        extracted: list[Proposal],
    ) -> list[Fact]:
        if not proposals and not wishes and not extracted:
            return []
        with self._owners.writing(user):
            if row and [logged_passage(entry).text for entry in self._log.by_id([row])] != [said.text]:
                return []  # it was deleted meanwhile
            self._note(user, said, row, extracted)
            proposals = [*proposals, *_one_for_each_key(extracted)]
            return self._slots.learn(user, said.scope, proposals, wishes, Said(said.id, said.created_at))

    def _note(self, user: str, said: Passage, row: int | None, proposals: list[Proposal]) -> None:
        """A slot holds one value, so a second allergy would replace the first. As notes, both stay."""
        quoted = [_folded(proposal.source or "") for proposal in proposals if proposal.confidence >= _STATED]
        if not quoted:
            return
        known = {note.text for note in self._notes.stored(user) if row is None and note.scope == said.scope}
        notes = []
        for span in own_spans(said.own_text):
            text = said.text[slice(*span)]
            if self._is_secret(text):
                continue
            if text not in known and any(quote in _folded(text) or _folded(text) in quote for quote in quoted):
                note = Noted(text, "fact", "", 1.0, said.created_at or values.now(), scope=said.scope)
                notes.append(replace(note, message=row, span=span, thread_id=said.thread_id) if row else note)
        if notes:
            self._notes.confirm(user, notes)


def _by_rule(sentences: list[str], before: str) -> tuple[list[Proposal], list[TopicWish]]:
    """Return what the sentences ask of the profile. It has no ends, so a wish that states one is left to its note."""
    proposals = [each for each in proposals_by_rule(sentences) if each.key != STYLE or _is_endless(each.source or "")]
    wishes = [each for each in topic_wishes(sentences, before) if each.lifted or _is_endless(each.sentence)]
    return proposals, wishes


def _is_endless(sentence: str) -> bool:
    return stated_end(sentence, values.now()) is None


def _one_for_each_key(proposals: list[Proposal]) -> list[Proposal]:
    return list({proposal.key: proposal for proposal in proposals}.values())


def _folded(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split())
