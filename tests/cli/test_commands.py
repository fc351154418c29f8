import json
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from langgraph_trimemory import TriMemory
from langgraph_trimemory.cli.main import main
from langgraph_trimemory.support import Order, SupportAgent
from tests import ROOT
from tests.graphs import echo_graph, say
from tests.memory.policies.test_files import FORMS, with_second
from tests.support.desk import USER, Desk
from tests.support.shop.test_money import waiting_case
from tests.support.workflows.test_workflows import Page

MARKUP = "my dog is [bold red]Rex[/] \x1b[2J\x1b]0;x\x07 </p><script>alert(1)</script> :smile: $user"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("COLUMNS", "200")
    for name in ("TRIMEMORY_DB", "LANGGRAPH_AES_KEY"):
        monkeypatch.delenv(name, raising=False)


def run(*arguments, code=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def as_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


@pytest.fixture
def desk(memory, database_url, monkeypatch):
    monkeypatch.setenv("TRIMEMORY_DB", database_url)
    desk = Desk(memory)
    desk.say("Call me Ana. Refund ORD-1002", MARKUP, thread="old")
    memory.sessions.record_error("old", ValueError(MARKUP))
    desk.say("Refund ORD-1001")
    return desk


def test_listing_showing_and_exporting(desk, tmp_path):
    [user] = as_json("users")
    assert [user[name] for name in ("user_id", "threads", "messages", "errors")] == [USER, 2, 6, 1]
    assert [each["thread_id"] for each in as_json("threads", USER)] == ["old", "t"]
    assert user["bytes"] == sum(each["bytes"] for each in as_json("threads")) > 0
    assert as_json("show", USER)["long_term"]["name"]["value"] == "Ana"
    shown = run("show", USER).stdout
    assert all(
        text in shown for text in ("open task", "Call me Ana", "refused", "read_order →", "ValueError", "Storage")
    )
    assert USER in run("users").stdout
    run("export", USER, "-o", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["threads"] == desk.memory.export(USER)["threads"]


def test_explain_shows_the_gate_and_what_was_recalled_and_logs_nothing(desk):
    found = as_json("explain", USER, "What is my dog called?")
    assert [each["token"] for each in found["tokens"]] == ["what", "is", "my", "dog", "called", "?"]
    assert all(each["kv"] + each["trn"] + each["ret"] == pytest.approx(1) for each in found["tokens"])
    assert (found["recalled"][0]["text"], found["recalled"][0]["thread_id"]) == (MARKUP, "old")
    assert len(desk.memory.sessions.entries("t", forks=True)) == 2


def test_explain_says_how_to_see_a_search_when_the_window_holds_everything(desk):
    desk.say("My cat is called Miso", user="new", thread="only")
    assert "The window holds 2 messages. To see the search, add --new-thread." in run("explain", "new", "Cat?").stdout
    found = as_json("explain", "new", "What is my cat called?", "--new-thread")
    assert found["recalled"][0]["text"] == "My cat is called Miso"


def test_stored_markup_stays_text_in_the_terminal_and_in_the_page(desk, tmp_path):
    spelled = MARKUP.replace("\x1b", "\\x1b").replace("\x07", "\\x07")
    for arguments in (["show", USER, "--thread", "old"], ["explain", USER, MARKUP, "--html", tmp_path / "page.html"]):
        output = run(*arguments).stdout
        assert (spelled in output, "\x1b" in output) == (True, False)
    markup = (tmp_path / "page.html").read_text()
    page = Page(markup)
    assert (page.text.count(spelled) >= 3, page.tags & {"script", "img", "link"}) == (True, set())
    assert all(f'class="{name}"' in markup for name in ("message window", "message recalled", "token ret"))


def test_prune_and_forget_ask_first(desk):
    before = as_json("users")
    for arguments in (["prune", "--all"], ["forget", USER]):
        run(*arguments, input="n\n", code=1)
    assert as_json("users") == before
    assert as_json("prune", "--user", USER, "--yes")["checkpoints"] == before[0]["checkpoints"] - 2
    assert "refunded" in desk.say("yes").text
    assert "payment records" in run("forget", USER, input="y\n").stdout
    assert as_json("users") == []


def test_approvals(desk):
    case_id = waiting_case(desk)
    assert [each["case_id"] for each in as_json("approvals")] == [case_id]
    assert "Refund 5,000 USD for ORD-2001" in run("approvals").stdout
    assert as_json("approvals", "--approve", case_id, "--by", "sam")["outcome"] == "recorded"
    assert f"{case_id}  unpaid" in run("approvals").stdout
    assert "approved already, by sam" in run("approvals", "--decline", case_id, code=1).stderr


def test_a_decision_about_another_shops_order_is_left_for_the_application(tmp_path):
    with TriMemory(":memory:") as theirs, TriMemory(tmp_path / "a.db") as memory:
        shop = Desk(theirs)
        shop.shop.put_order(
            "ana", Order(order_id="B-1", title="Bike", amount=2000, purchased_at=shop.shop.orders(USER)[0].purchased_at)
        )
        agent = SupportAgent(memory, shop=shop.shop)
        for text in ("I want a refund", "yes"):
            agent.chat(text, user_id="ana", thread_id="t")
        assert (
            as_json("approvals", "--db", tmp_path / "a.db", "--approve", agent.pending()[0].case_id)["outcome"]
            == "recorded"
        )
        assert shop.paid == []
        assert "was approved" in agent.chat("hello", user_id="ana", thread_id="t").text
        assert shop.paid == [("B-1", "2000")]


def test_policies(tmp_path):
    (good := tmp_path / "a.yaml").write_text(FORMS["a.yaml"])
    (bad := tmp_path / "bad.json").write_text(with_second(effective_date="01/02/2026"))
    assert "bad.json, record 2 (B)" in run("policies", "add", bad, code=1).stderr
    assert list((tmp_path / "cwd").iterdir()) == []
    assert "Not ranked, and so equal and last: Team" in run("policies", "add", good, "--authority", "Board").stderr
    assert [each["doc_id"] for each in as_json("policies", "list")] == ["010", "B"]
    assert "limit = 40 [010]" in run("policies", "resolve", "cafe rules", "--as-of", "1 May 2026").stdout


@pytest.mark.parametrize("link", ["amends", "supersedes"])
def test_a_link_to_no_document_is_pointed_out(tmp_path, link):
    (file := tmp_path / "a.json").write_text(with_second(**{link: "010."}))
    assert "B links to '010.', which is no document's id" in run("policies", "add", file).stderr
    file.write_text(with_second(**{link: "010"}))
    assert "links to" not in run("policies", "add", file).stderr


def test_import(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "old.db")) as theirs:
        say(echo_graph(theirs), "hi")
    assert "Imported 3 checkpoints" in run("import", tmp_path / "old.db", "trimemory.db").stdout
    assert [(each["thread_id"], each["checkpoints"]) for each in as_json("threads")] == [("t", 3)]


def test_the_demo_shows_the_scenario_the_layers_and_the_gate(tmp_path):
    output = run("demo").stdout
    assert all(text in output for text in ("Refunded 299 USD", 'you said: "By the way', "Episodic memory", "resonance"))
    assert list((tmp_path / "cwd").iterdir()) == []


def test_chat_remembers_between_runs_and_takes_any_model(tmp_path, openai_server):
    run(
        "chat", input="Invoice for ORD-1002\n\nExample Ltd, 1 Sample Street\nMy dog is called Biscotti\n/quit\nunsent\n"
    )
    assert "Example Ltd" in (tmp_path / "cwd" / "Invoice-INV-000001.html").read_text()
    output = run("chat", "--thread", "new", input="What is my dog called?\n/memory\n").stdout
    assert ("My dog is called Biscotti" in output, "Long-term memory" in output) == (True, True)
    environment = {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": openai_server.url}
    assert (
        "Hello from the loopback." in run("chat", "--model", "openai:gpt-4o-mini", input="Hi\n", env=environment).stdout
    )
    assert "--model" in run("chat", "--model", "nobody:nothing", code=2).stderr


@pytest.mark.parametrize(
    "command",
    [
        "users",
        "threads",
        "show u",
        "export u",
        "explain u q",
        "approvals",
        "policies list",
        "forget u -y",
        "prune --all -y",
        "import a.db b.db",
    ],
)
def test_a_missing_database_is_an_error_and_is_not_created(command, tmp_path):
    assert "There is no database" in run(*command.split(), code=1).stderr
    assert list((tmp_path / "cwd").iterdir()) == []


def test_other_mistakes_are_named(desk):
    for arguments, code, cause in [
        (["show", "nobody"], 1, "trimemory users"),
        (["show", USER, "--thread", "none"], 1, "no thread 'none'"),
        (["prune"], 2, "--all"),
        (["export", USER, "-o", "no/such/folder.json"], 1, "Cannot write"),
        (["explain", USER, "word " * 50, "--budget", "9"], 1, "token_budget"),
        (["approvals", "--approve", "x"], 1, "no case"),
        (["train-gate", "no/such/folder"], 2, "does not exist"),
    ]:
        assert cause in run(*arguments, code=code).stderr


def test_an_encrypted_database_names_the_variable_for_its_key(encrypting):
    with TriMemory("trimemory.db", serde=encrypting) as memory:
        memory.sessions.append("t", ["hello"], user_id="ana")
    assert "LANGGRAPH_AES_KEY" in run("export", "ana", code=1).stderr


def test_show_marks_a_note_that_has_ended_and_names_no_thread_where_there_is_none():
    with TriMemory("trimemory.db") as memory:
        memory.notes.add("ana", "Away.", until=datetime(2020, 8, 15, tzinfo=UTC))
        memory.notes.add("ana", "Has a dog.")
    shown = run("show", "ana").stdout
    assert "Away. [ended]" in shown
    assert "Has a dog. [" not in shown
    assert "None" not in shown


def test_search_prints_hits_as_text_or_json(desk):
    [hit] = as_json("search", USER, "What is my dog called?", "--limit", 1, "--thread", "old")
    assert (hit["text"], hit["role"], hit["thread_id"]) == (MARKUP, "user", "old")
    shown = run("search", USER, "What is my dog called?").stdout
    assert (hit["id"] in shown, "[bold red]Rex[/]" in shown, "\x1b[2J" in shown) == (True, True, False)
    assert "Nothing bears" in run("search", USER, "my dog", "--until", "2020-01-01").stdout
    assert "YYYY-MM-DD" in run("search", USER, "my dog", "--since", "soon", code=1).stderr


def test_notes_are_shown_and_explain_says_why_a_message_was_not_recalled(desk):
    memory = desk.memory
    memory.sessions.append("new", [("user", "I am allergic to kiwis."), ("user", "The tide was low")], user_id=USER)
    for text in ("Draft one", "Draft two"):
        memory._backend.log.align("edited", [HumanMessage(text, id="draft")], user_id=USER)
    assert re.search(r"note:\d+ .* fact +I am allergic to kiwis", run("show", USER).stdout)

    def explained(words, *options):
        return as_json("explain", USER, "Suggest a dessert", "--why", words, *options)

    found = explained("kiwis", "--new-thread")
    assert ("fact", "I am allergic to kiwis.") in [(each["note"], each["text"]) for each in found["recalled"]]
    assert found["why"][0]["reason"] == "It was recalled."
    assert "below the floor" in explained("tide", "--new-thread")["why"][0]["reason"]
    assert "window" in explained("tide", "--thread", "new")["why"][0]["reason"]
    assert "abandoned" in run("explain", USER, "Suggest a dessert", "--why", "Draft one").stdout
    assert "no room" in as_json("explain", USER, "My dog?", "--why", "Rex", "--budget", 50)["why"][0]["reason"]
    assert "words like these" in run("explain", USER, "Hello", "--why", "zeppelin", code=1).stderr


def test_what_encodes_nothing_does_not_import_torch(tmp_path):
    (tmp_path / "a.yaml").write_text(FORMS["a.yaml"])
    script = f"""
import sys
from benchmarks.spy import Spy
from langgraph_trimemory import *
from langgraph_trimemory.cli.main import main
with TriMemory("{tmp_path}/a.db") as memory:
    TriMemoryChatModel(Spy(), memory=memory).invoke("Hi", {{"configurable": {{"thread_id": "t", "user_id": "u"}}}})
main(["--help"], standalone_mode=False)
for line in ["users", "threads", "show u", "export u", "approvals",
             "policies add {tmp_path}/a.yaml", "prune t -y", "forget u -y"]:
    main([*line.split(), "--db", "{tmp_path}/a.db"], standalone_mode=False)
sys.exit(" ".join(sorted({{"torch", "transformers", "psycopg"}} & sys.modules.keys())) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
