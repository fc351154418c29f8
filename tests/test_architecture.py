"""Imports go down, each table and each outside library has one home, and no package reaches into another."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import BaseStore

import langgraph_trimemory
from tests import ROOT

PACKAGE = ROOT / "langgraph_trimemory"
MODULES = {file.relative_to(PACKAGE): ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py")}

BASE = {"errors", "caches", "lru", "keyed_lock", "asynchronous", "stored_names", "telemetry", "version"}
MAY_IMPORT = {"compat": set(), "text": set(), "db": set(), "search": {"text"}, "engine": {"search"}}
MAY_IMPORT["checkpoint"] = MAY_IMPORT["store"] = {"compat", "db", "text"}
MAY_IMPORT["memory"] = {"compat", "db", "text", "search", "checkpoint", "store"}
MAY_IMPORT["importing"] = MAY_IMPORT["chat"] = {"memory", *MAY_IMPORT["memory"]}
MAY_IMPORT["support"] = {"chat", *MAY_IMPORT["chat"]}
MAY_IMPORT["serve"] = {"support", "chat", "memory"}
MAY_IMPORT["cli"] = {"serve", "support", "importing", "engine", *MAY_IMPORT["support"]}
# The one way to torch from the chat path, for an encoder that has no ONNX file.
FALLBACK = ("memory/retrievers.py", "engine")


def imported(nodes):
    """The dotted name of each thing that these statements import, as a list."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def at_run_time(tree):
    """Every node but those under `if TYPE_CHECKING`."""
    for node in tree.body:
        if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            yield from ast.walk(node)


def imports():
    """Each file of a layer, at any depth, with something that it imports."""
    for file, tree in MODULES.items():
        if len(file.parts) > 1:
            yield from ((file, name) for name in imported(at_run_time(tree)))


def layer_of(name):
    """Also of a class that is imported from the top of the package."""
    if name[1] in langgraph_trimemory.__all__:
        return getattr(langgraph_trimemory, name[1]).__module__.split(".")[1]
    return name[1]


def test_imports_go_down():
    assert {file.parts[0] for file, _ in imports()} == MAY_IMPORT.keys()
    assert any(len(file.parts) > 2 for file, _ in imports())
    upwards = {
        (file.as_posix(), layer_of(name))
        for file, name in imports()
        if name[0] == PACKAGE.name and layer_of(name) not in {file.parts[0], *BASE, *MAY_IMPORT[file.parts[0]]}
    }
    assert upwards == {FALLBACK}


# The levels inside `memory`, from the bottom. What is not named here is its API, which is the top.
MEMORY_LEVELS = [
    {"values", "identity", "tracing", "retrievers", "relevance"},
    {"owners", "members", "authentication"},
    {"log"},
    {"derived"},
    {"recall", "policies"},
    {"control"},
]


def test_imports_go_down_inside_memory():
    def level(part):
        return next((at for at, parts in enumerate(MEMORY_LEVELS) if part in parts), len(MEMORY_LEVELS))

    inside = {
        (file.with_suffix("").parts[1], name[2])
        for file, name in imports()
        if file.parts[0] == "memory" and name[:2] == [PACKAGE.name, "memory"]
    }
    assert set().union(*MEMORY_LEVELS) <= {imported for _, imported in inside}
    # The backend puts the parts together, and `control` is handed it to reach them all.
    assert {pair for pair in inside if level(pair[1]) > level(pair[0])} == {("control", "backend")}


def test_the_servers_use_the_public_api_alone():
    used = {tuple(name) for file, name in imports() if file.parts[0] == "serve" and name[0] == PACKAGE.name}
    from_others = {name for name in used if name[1] not in ("serve", "errors", "version")}
    assert from_others
    assert {
        name for name in from_others if name[-1] not in getattr(import_module(".".join(name[:-1])), "__all__", ())
    } == set()


def test_no_modules_import_each_other_in_a_circle():
    """Imports for type checking count too."""
    modules = {file.with_suffix("").parts: tree for file, tree in MODULES.items()}
    uses = {}
    for module, tree in modules.items():
        statements = [inner for node in tree.body for inner in (node.body if isinstance(node, ast.If) else [node])]
        names = [tuple(name[1:]) for name in imported(statements) if name[0] == PACKAGE.name]
        uses[module] = {each for name in names for each in (name, name[:-1]) if each in modules}
    assert len(list(TopologicalSorter(uses).static_order())) == len(MODULES)


def test_each_outside_library_stays_in_its_layers():
    def users_of(*libraries):
        outside = ((file, name[0]) for file, name in imports() if name[0] != PACKAGE.name)
        return {file.parts[0] for file, library in outside if library.startswith(libraries)}

    assert users_of("sqlite", "psycopg") == {"db"}
    assert users_of("torch", "transformers") == {"engine"}
    assert users_of("fastapi", "starlette", "uvicorn", "mcp") == {"serve"}
    assert users_of("jinja2") == {"serve", "support"}  # pages, and invoices
    assert users_of("onnxruntime") == {"search"}
    assert users_of("lang").isdisjoint({"engine", "search", "text", "db"})


def test_each_table_has_one_owner():
    schema = "".join(file.read_text() for file in (PACKAGE / "db/schema").iterdir())
    tables = set(re.findall(r"CREATE TABLE (\w+)", schema)) - set(re.findall(r"DROP TABLE (\w+)", schema))
    owners = defaultdict(set)
    for file, tree in MODULES.items():
        docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings:
                for table in tables.intersection(re.findall(r"\w+", node.value)):
                    owners[table].add(file.as_posix())
    assert owners.keys() == tables
    assert {table: files for table, files in owners.items() if len(files) > 1} == {}


def test_no_package_uses_the_private_members_of_another():
    defined, used = defaultdict(set), set()
    for file, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.Name):
                defined[file.parent].add(node.name if isinstance(node, ast.FunctionDef) else node.id)
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "cls", "super()"):
                defined[file.parent].add(node.attr)
            elif isinstance(node, ast.Attribute):
                used.add((file, node.attr))
        used |= {(file, name[-1]) for name in imported(ast.walk(tree))}
    of_named_tuples = {"_make", "_replace", "_asdict", "_fields"}
    private = {(file, name) for file, name in used if re.match("_[^_]", name) and name not in of_named_tuples}
    assert private
    foreign = {(file, name) for file, name in private if name not in defined[file.parent]}
    assert {(file, name) for file, name in foreign if file.parts[0] != "compat"} == set()


# Keys and channels that LangGraph, LangChain and deepagents keep for themselves.
PRIVATE_KEY = re.compile(
    r"__pregel\w*|__(start|end|interrupt|error|resume)__|(ls|lc)_[a-z_]+|langgraph_(step|node|path|triggers)"
    r"|(branch|join):\S*|counters_since_delta_snapshot|read_file_media_result|schedule_task"
)


def private_reads(tree, library_members):
    """Yield each private name of those libraries that the module spells, imports or takes from an object."""
    for name in imported(ast.walk(tree)):
        is_theirs = name[0] != PACKAGE.name and name[0].startswith(("lang", "deepagents"))
        if is_theirs and (name[:2] == ["langgraph", "pregel"] or any(part.startswith("_") for part in name)):
            yield ".".join(name)
    own = {f"self.{node.name}" for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    own |= {ast.unparse(node) for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Store)}
    for node in ast.walk(tree):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and (PRIVATE_KEY.fullmatch(node.value) or node.value in library_members):
            yield node.value
        is_member = isinstance(node, ast.Attribute) and node.attr in library_members
        if is_member and ast.unparse(node) not in {*own, f"super().{node.attr}"}:
            yield node.attr


def test_compat_alone_reads_the_private_names_of_langgraph_and_langchain():
    """A subclass may still override a private method, as every chat model must, and call `super()` there."""
    extended = (BaseChatModel, BaseTool, AgentMiddleware, BaseCheckpointSaver, BaseStore, JsonPlusSerializer())
    members = {name for each in extended for name in dir(each) if re.match("_[^_]", name)}
    modules = {file: tree for file, tree in MODULES.items() if file.parts[0] != "engine"}  # it has no LangChain
    reads = {(file, name) for file, tree in modules.items() for name in private_reads(tree, members)}
    inside = {name for file, name in reads if file.parts[0] == "compat"}
    assert {"__pregel_call", "ls_integration", "_convert_input", "_custom_unpack_ext_hook"} <= inside
    assert "langgraph.checkpoint.serde.types._DeltaSnapshot" in inside
    assert {(file.as_posix(), name) for file, name in reads if file.parts[0] != "compat"} == set()


def test_only_the_log_compares_messages():
    """Others may hold a `Mark` that the log gave them, but none computes one."""
    users = {file.parent.as_posix() for file, name in imports() if name[-2:] == ["marks", "mark"]}
    assert users == {"memory/log"}


def test_only_the_database_and_the_logs_json_escape_text():
    users = {file.as_posix() for file, name in imports() if name[1:3] == ["db", "escaping"]}
    assert users == {"db/database.py", "memory/log/codec.py"}
