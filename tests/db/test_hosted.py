"""PostgreSQL as it is hosted: behind a pooler, and in a schema of its own."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote

import psycopg
import pytest
from psycopg_pool import ConnectionPool

from langgraph_trimemory import TriMemory, TriMemoryError, TriMemorySaver, TriMemoryStore
from langgraph_trimemory.db import connect
from tests.graphs import echo_graph, say, texts, thread


@pytest.fixture(params=["postgres_url", "pooled_url"])
def url(request):
    return request.getfixturevalue(request.param)


def ask(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        return [value for (value,) in connection.execute(sql)]


def schemas_in_use(url):
    return sorted(ask(url, "SELECT schemaname FROM pg_tables WHERE tablename = 'trimemory_migrations'"))


def talk(saver, name, turns=10):
    graph = echo_graph(saver)
    for turn in range(turns):
        say(graph, f"{name} {turn}", thread(name))
    return texts(graph, thread(name))[::2] == [f"{name} {turn}" for turn in range(turns)]


def test_workers_share_a_few_sessions_of_the_server(pooled_url):
    def work(name):
        with TriMemory(pooled_url) as memory:
            for n in range(8):
                memory.store.put(("notes", name), str(n), {"n": n})
            return talk(memory.checkpointer, name), len(memory.store.search(("notes", name)))

    with ThreadPoolExecutor(6) as workers:
        assert list(workers.map(work, "abcdef")) == [(True, 8)] * 6


def test_a_user_is_remembered_and_forgotten_behind_the_pooler(pooled_url):
    with TriMemory(f"{pooled_url}?schema=agents") as memory:
        memory.notes.add("ana", "I am allergic to peanuts.")
        config = {"configurable": {"thread_id": "t", "user_id": "ana"}}
        say(echo_graph(memory.checkpointer), "hi", config)
        assert [note.text for note in memory.notes.list("ana")] == ["I am allergic to peanuts."]
        assert memory.forget("ana").removed["threads"] == 1
        assert memory.users() == []


def test_an_applications_pool_works_behind_the_pooler_and_keeps_its_settings(pooled_url):
    # The settings that LangGraph's manual gives, which prepare every statement.
    with ConnectionPool(pooled_url, kwargs={"autocommit": True, "prepare_threshold": 0}, open=True) as pool:
        with ThreadPoolExecutor(4) as workers, TriMemorySaver(pool) as saver:
            assert all(workers.map(lambda name: talk(saver, name, 5), "abcd"))
        with pool.connection() as connection:
            assert connection.prepare_threshold == 0


def test_statements_are_prepared_only_on_a_direct_connection(url, postgres_url):
    with connect(url) as db, db.read() as tx:
        for _ in range(10):
            [(prepared,)] = tx.all("SELECT COUNT(*) FROM pg_prepared_statements")
    assert bool(prepared) == (url == postgres_url)


def test_each_schema_is_a_database_of_its_own(url, postgres_url):
    names = ["agents", "Agents", 'a "b", c?; $1 \\ %s \'é']
    with ExitStack() as stack:
        urls = [url, *(f"{url}?application_name=x&schema={quote(name)}" for name in names)]
        graphs = [echo_graph(stack.enter_context(TriMemorySaver(each))) for each in urls]
        for turn in range(3):
            for number, graph in enumerate(graphs):
                say(graph, f"{number}.{turn}")
        assert [texts(graph)[::2] for graph in graphs] == [[f"{n}.{turn}" for turn in range(3)] for n in range(4)]
        assert {ask(url, "SHOW search_path")[0] for _ in range(6)} == {'"$user", public'}
    assert schemas_in_use(postgres_url) == sorted(["public", *names])


def test_workers_may_make_a_schema_at_once(url):
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda _: connect(f"{url}?schema=agents").close(), range(4)))
    assert schemas_in_use(url) == ["agents"]


@pytest.mark.parametrize(
    "options", ["-csearch_path=Agents", "-c search_path=missing,\\ agents", "--search_path=agents"]
)
def test_a_search_path_means_what_it_does_to_libpq(url, postgres_url, options):
    with pytest.raises(TriMemoryError, match=r"schema=NAME"):
        TriMemoryStore(f"{url}?options={quote(options)}")
    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE SCHEMA agents")
    with TriMemorySaver(f"{url}?options={quote(options)}") as saver:
        assert talk(saver, "t", 2)
    assert schemas_in_use(postgres_url) == ask(f"{postgres_url}?options={quote(options)}", "SELECT current_schema()")


def test_other_options_stay_beside_a_search_path(postgres_url):
    options = quote("-c work_mem=5MB -c search_path=public -c lock_timeout=7s")
    with connect(f"{postgres_url}?options={options}") as db:
        settings = [db.query(f"SHOW {name}") for name in ("work_mem", "search_path", "lock_timeout")]
    assert settings == [[("5MB",)], [("public",)], [("7s",)]]


def test_a_role_that_owns_only_its_schema_may_use_it(postgres_url):
    role = postgres_url.rpartition("/")[2]
    with psycopg.connect(postgres_url) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA agents AUTHORIZATION {role}")
    as_role = postgres_url.replace("postgres@", f"{role}@")
    connect(f"{as_role}?schema=agents").close()
    with pytest.raises(TriMemoryError, match=r"permission denied.*Grant"):
        connect(f"{as_role}?schema=other")
    assert schemas_in_use(postgres_url) == ["agents"]


@pytest.mark.parametrize(
    "query", ["schema=", "schema=a&schema=b", "schema=a%00", f"schema={'x' * 64}", "schema=a&options=-csearch_path%3Db"]
)
def test_a_wrong_schema_is_refused(postgres_url, query):
    with pytest.raises(TriMemoryError, match="`schema`"):
        connect(f"{postgres_url}?{query}")
    assert schemas_in_use(postgres_url) == []
