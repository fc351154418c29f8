"""From text, Markdown, HTML or a PDF to a document's pages. What cannot be read raises an error that says why."""

import io
import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from langgraph_trimemory.errors import InvalidInputError
from langgraph_trimemory.memory.log.documents import Section
from langgraph_trimemory.memory.log.limits import LONGEST_TEXT
from langgraph_trimemory.text.decoding import decoded

logger = logging.getLogger(__name__)

PDF, HTML = "application/pdf", "text/html"
LARGEST_FILE = 30 << 20  # bytes

_MOST_PAGES = 2000
_LONGEST_TITLE = 120  # characters, since each quote repeats it
_PDF_START = re.compile(rb"\s*%PDF-\d")
_HTML_START = re.compile(
    r"\s*(?:<[?!][^>]*>\s*)*<(?:html|head|body|title|meta|main|article|section|div|p|h[1-6]|table|ul|ol)[\s>]", re.I
)
_HEADING = re.compile(r"\s*#{1,2} +(.+)")


class Content(NamedTuple):
    """A document's text, and the title that it gives itself, if any."""

    pages: Sequence[Section]
    title: str = ""


class UnreadableError(InvalidInputError):
    """A document gives no text. The message is a clause that says why, and quotes nothing of it."""


def read(source: str | bytes, media_type: str | None = None) -> Content:
    """Return the content of a text or of a file's bytes. With no `media_type`, its start tells its format."""
    if len(source) > LARGEST_FILE:
        raise UnreadableError(f"it is larger than {LARGEST_FILE >> 20} MB. Split it")
    if isinstance(source, bytes) and (media_type == PDF or _PDF_START.match(source)):
        return _read_pdf(source)
    try:
        text = decoded(source) if isinstance(source, bytes) else source
    except ValueError:
        raise UnreadableError(
            "it is neither a PDF nor text in a known encoding. Save it as a PDF or as UTF-8"
        ) from None
    if media_type == HTML or (media_type is None and _HTML_START.match(text) and text.rstrip().endswith(">")):
        return _read_html(text)
    heading = _HEADING.match(text)
    return checked(Content([Section(text)], heading[1] if heading else ""))


def checked(content: Content) -> Content:
    """Return the content, unless it has no text or too much."""
    _check_length(sum(len(page.text) for page in content.pages))
    if not any(page.text.strip() for page in content.pages):
        raise UnreadableError("it has no text")
    return content


def best_title(*candidates: object) -> str:
    """Return the first of these that has any words, on one short line."""
    for candidate in candidates:
        if isinstance(candidate, str) and candidate.strip():
            return " ".join(candidate.split())[:_LONGEST_TITLE]
    return "Untitled"


def _check_length(characters: int) -> None:
    if characters > LONGEST_TEXT:
        raise UnreadableError(f"it has more than {LONGEST_TEXT:,} characters of text. Split it")


def _read_html(html: str) -> Content:
    """Return what a reader of the page sees, as Markdown, which keeps its lists and tables."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    _check_length(len(html) // 2)
    page = BeautifulSoup(io.StringIO(html), "html.parser")
    heading = page.title or page.h1
    title = heading.get_text() if heading else ""
    for unseen in page.select("title, script, style, template, svg, [hidden]"):
        unseen.extract()
    converter = MarkdownConverter(
        heading_style="atx", strip=["a", "img"], escape_asterisks=False, escape_underscores=False
    )
    try:
        return checked(Content([Section(converter.convert_soup(page).strip())], title))
    except RecursionError:
        raise UnreadableError("its HTML is nested too deeply. Close its tags, or add its text") from None


def _read_pdf(data: bytes) -> Content:
    try:
        import pypdf
    except ImportError:
        raise UnreadableError("a PDF needs pypdf. Run: pip install 'pypdf[crypto]'") from None

    pages, characters = [], 0
    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        if len(reader.pages) > _MOST_PAGES:
            raise UnreadableError(f"it has more than {_MOST_PAGES:,} pages. Split it")
        for number, page in enumerate(reader.pages, 1):
            pages.append(Section(page.extract_text(), number))
            characters += len(pages[-1].text)
            _check_length(characters)
        title = best_title(reader.metadata.title) if reader.metadata and reader.metadata.title else ""
    except UnreadableError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise UnreadableError("the PDF is protected by a password. Save a copy without one") from None
    except Exception as error:  # on a damaged file, pypdf raises Python's own errors as well as its own
        raise UnreadableError(f"the PDF is damaged ({type(error).__name__}). Export it again") from error

    blank = [str(page.page) for page in pages if not page.text.strip()]
    if len(blank) == len(pages):
        raise UnreadableError("the PDF has no text, so it is probably a scan. Run OCR on it, such as with ocrmypdf")
    if blank:
        logger.warning(
            "%d of a PDF's %d pages have no text, from page %s on. If they are scans, run OCR on it and add it again.",
            *(len(blank), len(pages), blank[0]),
        )
    return Content(pages, title)
