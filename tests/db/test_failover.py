"""A real standby is promoted, and a proxy on loopback goes silent."""

import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from psycopg_pool import ConnectionPool

from langgraph_trimemory import TriMemoryError, TriMemorySaver, TriMemoryStore
from langgraph_trimemory.db import connect, postgres_connection
from tests.graphs import echo_graph, say, texts, thread
from tests.postgres import Server, find_programs


class Relay(socketserver.BaseRequestHandler):
    """Passes bytes both ways. Once it is among the silent, it takes them and passes none on."""

    def handle(self):
        proxy = self.server
        proxy.relays.append(self)
        with socket.create_connection(("127.0.0.1", proxy.target)) as upstream, suppress(OSError):
            others = {self.request: upstream, upstream: self.request}
            while True:
                for ready in select.select(list(others), [], [])[0]:
                    data = ready.recv(1 << 16)
                    if not data:
                        return
                    if not proxy.is_silent and self not in proxy.silent:
                        others[ready].sendall(data)


@contextmanager
def proxy_to(port):
    """One address for whichever server is the primary. The connections that are open stay where they are."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads, proxy.port = True, proxy.server_address[1]
        proxy.target, proxy.relays, proxy.silent, proxy.is_silent = port, [], [], False
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


def open_several(db, count=4):
    together = threading.Barrier(count)

    def hold(_):
        with db.read():
            together.wait(30)

    with ThreadPoolExecutor(count) as threads:
        list(threads.map(hold, range(count)))


def test_turns_go_on_at_the_promoted_standby(postgres_server):
    programs = find_programs()
    with Server(programs) as old, Server(programs, primary=old) as new, proxy_to(old.port) as proxy:
        # The standby must have all that the primary has acknowledged.
        old.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        old.execute("ALTER SYSTEM SET synchronous_commit = remote_apply")
        old.execute("SELECT pg_reload_conf()")
        address = f"postgresql://postgres@127.0.0.1:{proxy.port}/postgres"
        both = f"postgresql://postgres@127.0.0.1:{old.port},127.0.0.1:{new.port}/postgres"
        with (
            TriMemorySaver(address) as by_address,
            TriMemorySaver(both) as by_hosts,
            ConnectionPool(address, open=True) as pool,
            TriMemorySaver(pool) as by_pool,
            TriMemoryStore(address) as reader,
            TriMemorySaver(new.url("postgres")) as on_standby,
        ):
            savers = {"address": by_address, "hosts": by_hosts, "pool": by_pool}
            for name, saver in savers.items():
                open_several(saver._db)
                say(echo_graph(saver), "before", thread(name))
            reader.put(("notes",), "secret", {})
            assert texts(echo_graph(on_standby), thread("pool")) == ["before", "re: before"]
            with pytest.raises(TriMemoryError, match="primary"):
                say(echo_graph(on_standby), "too early", thread("standby"))

            old.execute("ALTER SYSTEM SET default_transaction_read_only = on")
            old.execute("SELECT pg_reload_conf()")
            new.promote()
            proxy.target = new.port

            for name, saver in savers.items():
                for turn in range(3):
                    say(echo_graph(saver), f"after {turn}", thread(name))
                assert texts(echo_graph(on_standby), thread(name))[::2] == ["before", "after 0", "after 1", "after 2"]
            say(echo_graph(on_standby), "now", thread("standby"))
            with TriMemoryStore(both) as writer:
                writer.delete(("notes",), "secret")
            assert reader.get(("notes",), "secret") is None


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(postgres_connection, "_PATIENCE", 0.2)


@pytest.fixture
def proxied(postgres_server, postgres_url, impatient):
    with proxy_to(postgres_server.port) as proxy:
        yield proxy, postgres_url.replace(f":{postgres_server.port}/", f":{proxy.port}/") + "?connect_timeout=2"


def test_connections_that_have_gone_silent_are_replaced_unnoticed(proxied):
    proxy, url = proxied
    with TriMemorySaver(url) as saver:
        open_several(saver._db)
        say(echo_graph(saver), "1")
        proxy.silent = list(proxy.relays)
        say(echo_graph(saver), "2")
        assert texts(echo_graph(saver))[::2] == ["1", "2"]


def test_a_silent_network_fails_the_call_and_its_write_is_undone(proxied):
    proxy, url = proxied

    def write_into_silence():
        with store._db.write():
            store.put(("notes",), "a", {})
            proxy.is_silent = True
            store.put(("notes",), "b", {})

    with TriMemoryStore(url) as store:
        with pytest.raises(TriMemoryError, match="stopped answering"):
            write_into_silence()
        proxy.is_silent = False
        store.put(("notes",), "c", {})
        assert [item.key for item in store.search(("notes",))] == ["c"]


@pytest.mark.parametrize("url", ["postgres_url", "pooled_url"])
def test_a_slow_statement_is_waited_for(url, request, impatient):
    with connect(request.getfixturevalue(url)) as db, db.read() as tx:
        assert tx.all("SELECT 1 FROM pg_sleep(1.2)") == [(1,)]


def test_both_ends_have_keepalives_and_the_urls_own_settings_stand(postgres_url):
    with connect(f"{postgres_url}?keepalives_idle=77") as db:
        assert db.query("SHOW tcp_keepalives_idle") == [("10",)]
        connection = next(iter(db._driver._sessions))
        settings = connection.info.get_parameters()
    assert (settings["keepalives_idle"], settings["tcp_user_timeout"]) == ("77", "25000")
