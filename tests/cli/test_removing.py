import pytest

from langgraph_trimemory import TriMemory
from langgraph_trimemory.db import Database, StorageError
from tests.cli.test_commands import _in_an_empty_folder, as_json, run  # noqa: F401
from tests.memory.control.talk import DOOR
from tests.memory.control.test_expiry import said
from tests.memory.spaces.team import say, shared


@pytest.fixture(autouse=True)
def _with_a_past(_in_an_empty_folder):  # noqa: F811
    with TriMemory("trimemory.db") as memory:
        memory.sessions.append("t", [said(DOOR, 100), said("My hamster is called Quokka", 10)], user_id="ana")


def test_delete_takes_the_id_that_search_gave():
    id_ = as_json("search", "ana", "door code")[0]["id"]
    run("delete", "ana", id_, input="n", code=1)
    assert as_json("delete", "ana", id_, "--yes")["removed"]["messages"] == 1
    assert as_json("search", "ana", "door code zanzibar") == []
    assert "deleted already" in run("delete", "ana", id_, "--yes", code=1).output


@pytest.mark.parametrize(("age", "count"), [("90d", 1), ("90", 1), ("13 weeks", 1), ("12h", 2), ("1y", 0)])
def test_expire_counts_in_a_dry_run_what_it_then_deletes(age, count):
    for flag in ("--dry-run", "--dry-run", "--yes"):
        assert as_json("expire", "--older-than", age, flag)["removed"]["messages"] == count
    assert "Would be deleted" in run("expire", "--older-than", age, "--dry-run").output


@pytest.mark.parametrize("age", ["6m", "-1d", "soon", ""])
def test_an_unclear_age_is_refused(age):
    assert "no age" in run("expire", "--older-than", age, "--yes", code=2).output


def test_forget_finishes_a_scrub_that_failed(monkeypatch):
    def on_a_full_disk(self, **options):
        raise StorageError("The disk is full.")

    with monkeypatch.context() as patched:
        patched.setattr(Database, "scrub", on_a_full_disk)
        assert "full" in run("forget", "ana", "--yes", code=1).output
    run("forget", "ana", "--yes")
    assert "Nothing is remembered" in run("forget", "ana", "--yes", code=1).output


def test_a_space_is_managed_and_inspected_like_a_user():
    run("spaces", "join", "ana", "ben")  # a space may have a user's name
    with TriMemory("trimemory.db") as memory:
        say(memory, shared("ben", space="ana"), "The wifi password is tombola.")
    assert as_json("spaces", "list") == {"ana": ["ben"]}
    assert [thread["user_id"] for thread in as_json("threads", "ana", "--space")] == ["ana (space)"]
    assert "tombola" in run("search", "--space", "ana", "wifi password").output
    assert "tombola" in run("explain", "ana", "What is the wifi password?", "--new-thread", "--space").output
    assert "tombola" in run("show", "ana", "--space").output
    assert "tombola" not in run("export", "ana").output
    run("export", "ana", "--space", "-o", "space.json")
    run("spaces", "leave", "ana", "ben")
    assert "no member" in run("spaces", "leave", "ana", "ben", code=1).output
    run("forget", "ana", "--space", "--yes")
    assert "no space" in run("show", "ana", "--space", code=1).output
    assert "zanzibar" in run("export", "ana").output
    run("import", "space.json", "trimemory.db")
    assert as_json("spaces", "list") == {"ana": ["ben"]}
