from langgraph_trimemory.memory.relevance import relevance
from langgraph_trimemory.memory.retrievers import default_encoder


def test_one_rare_word_does_not_outweigh_all_the_words_that_a_few_texts_share():
    texts = ["срок хранения журналов доступа сервера " + end for end in ("месяц", "квартал", "год")]
    scores = relevance("срок хранения журналов доступа сервера год", texts, default_encoder())
    assert scores[2] == 1
    assert min(scores) > 0.7
