from playwright.sync_api import expect

from tests.papers import ASKS_OF_PETS, PETS, pdf
from tests.serve.browsing import MARKUP, delete, follow, press, row, submit


def test_a_document_is_added_found_and_deleted(page, serve, scratch):
    scratch.documents.add("ana", pdf("Rent.", PETS), title="Lease")
    page.goto(serve(scratch) + "users/ana/documents")
    page.get_by_label("Title", exact=True).fill(MARKUP)
    page.get_by_label("Text, Markdown or HTML").fill("The bins go out on Tuesday.")
    press(page, "Add")
    expect(row(page, "Lease")).to_contain_text("2 pages")
    delete(row(page, MARKUP), "document")
    expect(row(page, MARKUP)).to_have_count(0)
    follow(page, "Search")
    submit(page, "Search for", ASKS_OF_PETS)
    expect(row(page, PETS)).to_contain_text("Lease, page 2")
    delete(row(page, PETS), "document")
    expect(page.get_by_role("status")).to_contain_text("It was deleted.")
    assert scratch.documents.list("ana") == []
