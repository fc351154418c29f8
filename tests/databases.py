"""Fixtures that give a test a fresh database of each kind."""

import os

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

from langgraph_trimemory import TriMemory, TriMemorySaver, TriMemoryStore
from tests.postgres import PgBouncer, Server, find_pgbouncer, find_programs


def _skip(reason):
    if os.environ.get("TRIMEMORY_REQUIRE_POSTGRES") == "1":
        pytest.fail(f"{reason}, and TRIMEMORY_REQUIRE_POSTGRES=1 allows no skip")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def postgres_server():
    """One for each of pytest's workers."""
    programs = find_programs()
    if programs is None:
        _skip("PostgreSQL's programs (initdb, pg_ctl) are not installed")
    with Server(programs) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def pooled_url(postgres_server, postgres_url):
    """The database of `postgres_url`, behind PgBouncer in transaction mode."""
    program = find_pgbouncer()
    if program is None:
        _skip("pgbouncer is not installed")
    with PgBouncer(program, postgres_server) as pooler:
        yield pooler.url(postgres_url)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """A SQLite path where no file is yet, then the URL of an empty PostgreSQL database."""
    if request.param == "sqlite":
        return str(tmp_path / "test.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def saver(database_url):
    with TriMemorySaver(database_url) as opened:
        yield opened


@pytest.fixture
def store(database_url):
    with TriMemoryStore(database_url) as opened:
        yield opened


@pytest.fixture
def encrypting():
    return EncryptedSerializer.from_pycryptodome_aes(key=b"sixteen byte key")


def count(holder, table):
    with holder._db.read() as tx:
        return tx.one(f"SELECT COUNT(*) FROM {table}")[0]


def dump(holder):
    """Every value in every table, as one string."""
    with holder._db.read() as tx:
        if "postgres" in holder._db.name.partition(":")[0]:
            tables = tx.all("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        else:
            tables = tx.all("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        return repr([sorted(map(repr, tx.all(f"SELECT * FROM {table}"))) for (table,) in sorted(tables)])


@pytest.fixture
def memory(database_url):
    with TriMemory(database_url) as opened:
        yield opened


@pytest.fixture
def scratch():
    """A memory for tests of logic that no database has a part in."""
    with TriMemory(":memory:") as opened:
        yield opened
