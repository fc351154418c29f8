from pathlib import Path

from tests.cli.test_commands import _in_an_empty_folder, as_json, run  # noqa: F401
from tests.papers import ASKS_OF_PETS, PETS, pdf


def test_a_document_is_added_listed_found_and_deleted():
    Path("scan.pdf").write_bytes(pdf(""))
    assert "probably a scan" in run("documents", "add", "ana", "scan.pdf", code=1).output
    assert not Path("trimemory.db").exists()
    Path("lease.pdf").write_bytes(pdf("Rent.", PETS))
    added = run("documents", "add", "ana", "lease.pdf", "--id", "lease", "--title", "Lease \x1b[2J")
    assert added.stdout == "Added Lease \\x1b[2J (2 pages) as lease.\n"
    assert [each["id"] for each in as_json("documents", "list", "ana")] == ["lease"]
    assert '", page 2' in run("search", "ana", ASKS_OF_PETS).stdout
    assert as_json("delete", "ana", "lease", "--yes")["removed"]["documents"] == 1
    assert "(none)" in run("documents", "list", "ana").stdout


def test_a_policy_is_deleted():
    Path("policies.yaml").write_text("{doc_id: RET-1, title: Returns, content: Soon., status: draft, authority: Board}")
    run("policies", "add", "policies.yaml")
    run("policies", "delete", "ret-1", input="n\n", code=1)
    assert run("policies", "delete", "ret-1", "--yes").stdout == "Deleted RET-1.\n"
    assert as_json("policies", "list") == []
