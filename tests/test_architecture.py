"""Imports go one way, and each outside library has one home."""

import ast

from tests import ROOT

PACKAGE = ROOT / "langgraph_trimemory"
BASE = {"errors", "lru", "keyed_lock", "stored_names", "text", "asynchronous"}
MAY_IMPORT = {"db": set(), "engine": set(), "checkpoint": {"db"}, "store": {"db"}}
MAY_IMPORT["importing"] = {"db", "checkpoint", "store"}
MAY_IMPORT["memory"] = {"db", "checkpoint", "store", "engine"}
MAY_IMPORT["chat"] = {"memory", *MAY_IMPORT["memory"]}
MAY_IMPORT["support"] = {"chat", *MAY_IMPORT["chat"]}
MAY_IMPORT["cli"] = {"support", "importing", *MAY_IMPORT["support"]}


def imports():
    """Each layer, with the dotted name of something that it imports."""
    for file in PACKAGE.glob("*/**/*.py"):
        layer = file.relative_to(PACKAGE).parts[0]
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((layer, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((layer, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_go_one_way():
    ours = {(layer, name[1]) for layer, name in imports() if name[0] == PACKAGE.name}
    assert {layer for layer, _ in ours} == MAY_IMPORT.keys() | {"text"}
    assert {(layer, used) for layer, used in ours if used not in {layer, *BASE, *MAY_IMPORT[layer]}} == set()


def test_drivers_stay_in_db_and_frameworks_out_of_the_engine():
    outside = {(layer, name[0]) for layer, name in imports()}
    assert {layer for layer, name in outside if name.startswith(("sqlite", "psycopg"))} == {"db"}
    assert [
        name for layer, name in outside if layer == "engine" and name.startswith("lang") and name != PACKAGE.name
    ] == []
