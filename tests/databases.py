"""Fixtures that give a test a fresh database of each kind."""

import os

import pytest

from tests.postgres import Server, find_programs


@pytest.fixture(scope="session")
def postgres_server():
    programs = find_programs()
    if programs is None:
        reason = "PostgreSQL's programs (initdb, pg_ctl) are not installed"
        if os.environ.get("TRIMEMORY_REQUIRE_POSTGRES") == "1":
            pytest.fail(f"{reason}, and TRIMEMORY_REQUIRE_POSTGRES=1 allows no skip")
        pytest.skip(reason)
    with Server(programs) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """A SQLite path where no file is yet, then the URL of an empty PostgreSQL database."""
    if request.param == "sqlite":
        return str(tmp_path / "test.db")
    return request.getfixturevalue("postgres_url")
