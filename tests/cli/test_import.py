from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from langgraph_trimemory import TriMemory
from tests.cli.test_commands import _in_an_empty_folder, as_json, run  # noqa: F401
from tests.databases import dump
from tests.graphs import echo_graph, say, texts, thread
from tests.importing.samples import chatgpt, saved, zipped

KEY = "The spare key is under the cracked flowerpot."


def test_an_export_is_imported_with_progress_and_a_report(database_url, encrypting, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "sixteen byte key")
    conversations = [chatgpt("a", KEY, "Noted."), {"title": "\x1b[2J[bold]"}, chatgpt("b", is_do_not_remember=True)]
    zipped(Path("export.zip"), {"conversations.json": conversations})
    result = run("import", "export.zip", database_url, "--user", "ana")
    assert result.stdout.startswith("Imported 1 conversation, 2 messages and ")
    assert "not to be remembered: 1." in result.stdout
    assert all(text in result.stderr for text in ("Building the index", "100%", r"record 2 ('\x1b[2J[bold]')"))
    again = as_json("import", "export.zip", database_url, "--user", "ana")
    assert (again["source"], again["messages"], len(again["skipped"])) == ("chatgpt", 0, 1)
    with TriMemory(database_url, serde=encrypting) as memory:
        assert memory.search("ana", "Where is the spare key?")[0].text == KEY
        assert "flowerpot" not in dump(memory)


def test_a_source_that_is_refused_makes_no_target():
    saved(Path("chats.json"), [chatgpt("a", KEY)])
    saved(Path("other.json"), {"a": 1})
    assert "--user" in run("import", "chats.json", "new.db", code=1).stderr
    assert "other.json is not understood" in run("import", "other.json", "new.db", "--user", "ana", code=1).stderr
    assert not Path("new.db").exists()


def test_a_database_reports_as_it_did_and_adds_what_its_users_gained():
    with SqliteSaver.from_conn_string("old.db") as theirs:
        say(echo_graph(theirs), "hi")
        assert as_json("import", "old.db", "new.db") == {"checkpoints": 3, "items": 0}
        say(echo_graph(theirs), "hi", thread("a", user_id="ana"))
    assert run("import", "old.db", "new.db").stdout.splitlines() == [
        "Imported 3 checkpoints and 0 store items.",
        "New to their users' memory: 2 messages and 0 notes.",
    ]


def test_one_of_our_own_exports_is_restored_to_its_user(database_url):
    config = thread(user_id="ana")
    with TriMemory("trimemory.db") as memory:
        memory.sessions.append("t", say(echo_graph(memory.checkpointer), KEY, config)["messages"])
    run("export", "ana", "-o", "ana.json")
    assert "memory of 'ana', not of 'bo'" in run("import", "ana.json", database_url, "--user", "bo", code=1).stderr
    said = run("import", "ana.json", database_url, "--user", "ana").stdout
    assert "2 messages" in said
    assert "0 profile facts" in said
    assert (
        as_json("import", zipped(Path("ana.zip"), {"ana.json": Path("ana.json").read_bytes()}), database_url)[
            "messages"
        ]
        == 0
    )
    with TriMemory(database_url) as memory:
        assert memory.search("ana", "Where is the spare key?")[0].text.endswith(KEY)
        assert texts(echo_graph(memory.checkpointer), config) == [KEY, f"re: {KEY}"]
