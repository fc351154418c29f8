"""The manual's examples run, and print what their `# >` comments say. Its links and commands exist."""

import re

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from langgraph_trimemory.cli.main import main
from tests import ROOT
from tests.release.test_public_api import commands

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
URL = "postgresql://localhost/agents"


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if EXAMPLE.search(text)])
def test_the_examples_of_a_page_run_in_order(name, llm, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    builder = StateGraph(MessagesState).add_node("idle", lambda state: {}).add_edge(START, "idle")
    names = {"__name__": "example", "llm": llm, "builder": builder}
    for example in EXAMPLE.findall(TEXTS[name]):
        code = example.replace(URL, request.getfixturevalue("postgres_url")) if URL in example else example
        exec(compile(code, name, "exec"), names)
        assert capsys.readouterr().out.splitlines() == re.findall(r"# > (.*)", example)


@pytest.mark.parametrize("name", PAGES)
def test_each_link_leads_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", TEXTS[name]):
        target = PAGES[name].parent / (path or name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if f"(docs/{name})" not in TEXTS["README.md"]] == ["README.md"]


def test_every_command_and_option_is_documented():
    for line in list(commands("trimemory", main))[1:]:
        name = " ".join(line.split()[: 3 if line.split()[1] in ("documents", "policies", "spaces") else 2])
        assert [each for each in (f"`{name}", *re.findall(r"--[\w-]+", line)) if each not in TEXTS["command.md"]] == []
