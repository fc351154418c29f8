"""A long lease and a small PDF writer, for the tests of documents. The clauses are model-written."""

from io import BytesIO

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

PETS = "Dogs and cats may live in the flat for a surcharge of 37 euros a month."
ASKS_OF_PETS = "Can I keep a puppy at home, and what would it cost?"  # it shares no keyword with the answer

_PARTS = ["stairwell", "roof", "cellar", "boiler", "gutter", "lift", "facade", "letterbox", "courtyard", "intercom"]


def clauses(count, start=0):
    return [
        f"Clause {n}. The landlord inspects the {_PARTS[n % 10]} in week {n % 52 + 1} and files report R-{n}."
        for n in range(start, start + count)
    ]


def lease(count=500, middle=PETS):
    """About 78 characters for each clause, with one sentence in the very middle."""
    return "\n".join([*clauses(count // 2), middle, *clauses(count // 2, count // 2)])


def pdf(*pages, title=None, password=None):
    """A page with no text stands for a scan."""
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {NameObject("/F1"): DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})}
    for text in pages:
        page, stream = writer.add_blank_page(595, 842), ContentStream(None, None)
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
        lines = "".join(f"({line}) Tj T* " for line in text.splitlines())
        stream.set_data(f"BT /F1 10 Tf 12 TL 40 800 Td {lines}ET".encode())
        page.replace_contents(stream)
    if title:
        writer.add_metadata({"/Title": title})
    if password:
        writer.encrypt(password)
    writer.write(file := BytesIO())
    return file.getvalue()
