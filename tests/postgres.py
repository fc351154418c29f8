"""A throw-away PostgreSQL server and a PgBouncer on loopback, for the tests and the benchmarks."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg


def find_programs() -> Path | None:
    """The folder with `initdb` and `pg_ctl`: on the PATH, where pg_config says, or where Debian puts them."""
    folders = [Path(found).resolve().parent for found in [shutil.which("initdb")] if found]
    if shutil.which("pg_config"):
        answer = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True, check=False)
        folders.append(Path(answer.stdout.strip()))
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    complete = (f for f in folders if all((f / name).exists() for name in ("initdb", "pg_ctl", "postgres")))
    return next(complete, None)


def find_pgbouncer() -> str | None:
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _identity() -> dict:
    """The arguments that start a process as another user if this one is root, which both programs refuse."""
    if os.geteuid() != 0:
        return {}
    account = pwd.getpwnam("nobody")
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _new_folder(prefix: str) -> Path:
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    if identity := _identity():
        os.chown(folder, identity["user"], identity["group"])
    return folder


class Server:
    """Runs inside a `with` block, and leaves nothing behind. Only a `durable` one syncs its commits.

    With a `primary`, it is a hot standby of that server.
    """

    def __init__(self, programs: Path, *, durable: bool = False, primary: "Server | None" = None) -> None:
        self._primary = primary
        self._programs = programs
        self._durable = durable
        self._numbers = itertools.count()

    def __enter__(self) -> "Server":
        self._folder = _new_folder("trimemory-postgres-")
        if self._primary:
            source = self._primary.url("postgres")
            self._run("pg_basebackup", "--dbname", source, "--write-recovery-conf", "--no-sync", "--checkpoint=fast")
        else:
            self._run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "-EUTF8", "--locale=C")
        self.port = free_port()  # late, so that another worker has no time to take it
        settings = [f"port = {self.port}", "listen_addresses = '127.0.0.1'", "unix_socket_directories = ''"]
        settings.append("max_connections = 300")
        if not self._durable:
            settings += ["fsync = off", "full_page_writes = off"]
        with (self._folder / "data" / "postgresql.conf").open("a") as file:
            file.write("\n".join(["", *settings, ""]))
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.stop("immediate")
        finally:
            shutil.rmtree(self._folder)

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", "--log", str(self._folder / "log"))

    def stop(self, mode: str = "fast") -> None:
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def promote(self) -> None:
        self._run("pg_ctl", "promote", "--wait")

    def url(self, database: str) -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url: str) -> None:
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, sql: str) -> None:
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _run(self, program: str, *arguments: str) -> None:
        command = [self._programs / program, "--pgdata", self._folder / "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, check=False, **_identity())
        if done.returncode:
            log = self._folder / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text() if log.exists() else ''}")


class PgBouncer:
    """In transaction mode, before a `Server`. Each transaction gets the next of a few sessions."""

    def __init__(self, program: str, server: Server, sessions: int = 3) -> None:
        self._program = program
        self._server = server
        self._sessions = sessions

    def __enter__(self) -> "PgBouncer":
        self._folder = _new_folder("trimemory-pgbouncer-")
        self.port = free_port()
        settings = [
            "[databases]",
            f"* = host=127.0.0.1 port={self._server.port} user=postgres",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = any",
            "pool_mode = transaction",
            f"default_pool_size = {self._sessions}",
            "server_round_robin = 1",
        ]
        (self._folder / "settings.ini").write_text("\n".join(settings))
        (self._folder / "settings.ini").chmod(0o644)
        with (self._folder / "log").open("w") as log:
            command = [self._program, "settings.ini"]
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **_identity())
        deadline = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.02)
        log = (self._folder / "log").read_text()
        self.__exit__()
        raise RuntimeError(f"pgbouncer did not start: {log}")

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def url(self, direct: str) -> str:
        """The same database, by way of the pooler."""
        return direct.replace(f":{self._server.port}/", f":{self.port}/")
