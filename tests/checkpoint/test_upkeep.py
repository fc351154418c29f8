import pytest
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import Command

from langgraph_trimemory import TriMemoryError, TriMemorySaver
from tests.checkpoint.test_contract import put
from tests.databases import count
from tests.graphs import delta_graph, echo_graph, say, texts, thread

TABLES = ["trimemory_threads", "trimemory_items", "trimemory_checkpoints", "trimemory_writes"]


def test_pruning_frees_what_nothing_refers_to(saver):
    config = thread()
    for step in range(3):
        config = put(saver, config, {"x": [f"{step}.{n}" for n in range(300)]})
    saver.prune(["t"])
    assert count(saver, "trimemory_items") == 300 + 18 + 1  # the values, their pages, and a page of pages
    saver._threads.cache.clear()
    latest = saver.get_tuple(thread())
    assert latest.checkpoint["channel_values"] == {"x": [f"2.{n}" for n in range(300)]}
    assert latest.parent_config is None


@pytest.mark.parametrize("strategy", ["delete", "delete_all"])
def test_deleting_leaves_no_row(saver, strategy):
    say(echo_graph(saver), "hi")
    saver.prune(["t", "unknown"], strategy=strategy)
    assert [count(saver, table) for table in TABLES] == [0, 0, 0, 0]


def test_a_paused_thread_resumes_after_pruning_and_in_its_copy(saver):
    graph = echo_graph(saver)
    say(graph, "pause")
    saver.prune(["t"])
    saver.copy_thread("t", "copy")
    for name in ("t", "copy"):
        graph.invoke(Command(resume=name), thread(name))
        assert texts(graph, thread(name)) == ["pause", f"re: {name}"]
    with pytest.raises(TriMemoryError, match="history of its own"):
        saver.copy_thread("t", "copy")


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("snapshot_frequency", [3, 1000])
def test_a_delta_channel_stays_whole(saver, database_url, snapshot_frequency, durability):
    graph = delta_graph(saver, snapshot_frequency)
    expected = []
    for turn in range(8):
        config = {**thread(), "metadata": {"run_id": f"run {turn}"}}
        graph.invoke({"log": [turn], "note": f"note {turn}"}, config, durability=durability)
        expected += [turn, f"seen {len(expected) + 1}"]
        if turn == 4:
            saver.prune(["t"])
            assert len(list(saver.list(thread()))) == 1
    saver.delete_for_runs(["run 4", "run 6"])
    assert {saved.metadata["run_id"] for saved in saver.list(thread())} == {"run 5", "run 7"}
    saver.copy_thread("t", "copy")
    saver.prune(["copy"])
    with TriMemorySaver(database_url) as cold:
        for name in ("t", "copy"):
            assert delta_graph(cold, snapshot_frequency).get_state(thread(name)).values["log"] == expected
            # LangGraph's own walk over `get_tuple`, which its server falls back on.
            walked = BaseCheckpointSaver.get_delta_channel_history(cold, config=thread(name), channels=["log"])
            assert walked == cold.get_delta_channel_history(config=thread(name), channels=["log"])
    saver.delete_for_runs(["run 5", "run 7"])
    assert [count(saver, table) for table in TABLES] == [0, 0, 0, 0]


def test_a_pruned_checkpoint_is_not_found_by_its_id_even_if_a_delta_channel_needs_it(saver):
    graph = delta_graph(saver, 1000)
    for turn in range(2):
        graph.invoke({"log": [turn], "note": "private"}, thread())
    _, *pruned = [saved.config for saved in saver.list(thread())]
    saver.prune(["t"])
    assert {saver.get_tuple(config) for config in pruned} == {None}
    assert "private" not in repr(saver.get_tuple(saver.get_tuple(thread()).parent_config))
