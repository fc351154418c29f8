"""How many threads the encoder takes, and what becomes of them in a server that forks."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from langgraph_trimemory import TriMemoryError
from langgraph_trimemory.search.cpus import THREADS_VARIABLE, encoder_threads
from tests import ROOT

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000\n", "pod/cpu.max": "300000 100000\n"}, 3),
        ("4:cpu,cpuacct:/docker/1f\n0::/", {**V1, "cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("4:cpu,cpuacct:/", {**V1, "cpu/cpu.cfs_quota_us": "-1\n"}, None),
    ],
)
def test_the_threads_follow_a_containers_limit(groups, files, expected, tmp_path, monkeypatch):
    monkeypatch.delenv(THREADS_VARIABLE, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": groups}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert encoder_threads(tmp_path) == expected
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    assert encoder_threads(tmp_path) == min(expected or 3, 3)
    monkeypatch.setenv(THREADS_VARIABLE, "8")
    assert encoder_threads(tmp_path) == 8


@pytest.mark.parametrize("value", ["0", "-1", "two", "1.5", "99999"])
def test_a_wrong_number_of_threads_is_named(value, monkeypatch):
    monkeypatch.setenv(THREADS_VARIABLE, value)
    with pytest.raises(TriMemoryError, match=f"{THREADS_VARIABLE}.*{value}"):
        encoder_threads()


def test_workers_that_are_forked_after_loading_recall_and_exit(database_url):
    environment = os.environ | {"DATABASE": database_url, THREADS_VARIABLE: "2"}
    with socket.create_server(("127.0.0.1", 0)) as listening:
        options = [
            "--preload",
            "--workers=2",
            "--threads=4",
            f"--bind=fd://{listening.fileno()}",
            "--no-control-socket",
        ]
        command = [sys.executable, "-m", "gunicorn", *options, "tests.search.forking_app:app"]
        server = subprocess.Popen(
            command, cwd=ROOT, env=environment, pass_fds=[listening.fileno()], stderr=subprocess.PIPE, text=True
        )
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"

    def talk(user):
        for number, text in enumerate([f"My dog is called Biscotti{user}", "What is my pet's name?"]):
            configurable = {"user_id": user, "thread_id": f"{user}.{number}"}
            answer = httpx.post(url, json={"text": text, "configurable": configurable}, timeout=120).json()
        return f"Biscotti{user}" in answer["prompt"], answer["threads"], answer["is_own"]

    try:
        with ThreadPoolExecutor(6) as clients:
            assert list(clients.map(talk, "123456")) == [(True, 2, True)] * 6
    finally:
        server.terminate()
        log = server.communicate()[1]
    # A worker that hangs on its way out is killed.
    assert (server.returncode, log.count("Worker exiting"), "SIGKILL" in log) == (0, 2, False), log
