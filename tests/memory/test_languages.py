import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from langgraph_trimemory import TriMemory, prepare_turn
from langgraph_trimemory.memory.derived.languages import LanguageWatch
from langgraph_trimemory.memory.recall import archive
from tests.memory.control.talk import tell
from tests.papers import clauses

ALLERGY = "我对花生过敏。"
GERMAN = [
    "Ich bin allergisch gegen Erdnüsse.",
    "Wir sind letzte Woche nach Hamburg gezogen.",
    "Bitte antworte immer kurz und knapp.",
]


def warnings_of(caplog):
    return [record.message for record in caplog.records if "cannot read" in record.message]


@pytest.mark.parametrize("said", [[ALLERGY], ["У меня аллергия на арахис."], GERMAN], ids=["zh", "ru", "de"])
def test_another_language_gets_one_warning_that_names_the_ways_out(scratch, caplog, said):
    for number, text in enumerate([*said, "What should I eat?", *said]):
        tell(scratch, text, str(number))
    [warning] = warnings_of(caplog)
    assert [way for way in ("TRIMEMORY_ENCODER", "embeddings=", "memory.reflect") if way not in warning] == []
    assert said[0] not in warning


@pytest.mark.parametrize(
    "said",
    [
        ["Hi, I'm Siobhán Okonkwo.", "kubectl rollout undo nginx", "What does 你好 mean?"],
        [f"Please translate this for me:\n```\n{ALLERGY * 9}\n```"],
        [*clauses(3), ALLERGY],
        [f"See https://example.org/{'qzx' * 50} and run `kubectl {'xkcd ' * 18}`."],
    ],
    ids=["names", "pasted", "a little", "code"],
)
def test_a_few_foreign_words_get_none(scratch, caplog, said):
    scratch.sessions.append("t", [*said, ("ai", ALLERGY * 9)], user_id="ana")
    scratch.catch_up()
    assert warnings_of(caplog) == []


def test_a_call_with_no_memory_warns_too_and_a_memory_with_embeddings_does_not(caplog, monkeypatch):
    with TriMemory(":memory:", embeddings=DeterministicFakeEmbedding(size=8)) as memory:
        memory.sessions.append("t", [ALLERGY], user_id="ana")
        memory.catch_up()
    assert warnings_of(caplog) == []
    monkeypatch.setattr(archive, "unlogged_languages", LanguageWatch())
    for _ in range(2):
        prepare_turn([ALLERGY, ("ai", "好的。")] * 40 + ["我应该吃什么？"], token_budget=300)
    assert len(warnings_of(caplog)) == 1
