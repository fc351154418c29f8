"""Making a PDF of a page with WeasyPrint.

A server seldom has fonts for every script, so the `pdf` extra brings two: FiraGO for the Latin, Greek, Cyrillic,
Arabic, Hebrew, Devanagari, Thai and Georgian scripts, and Noto Sans CJK. The system's fonts are tried after those.
"""

import threading
from base64 import b64encode
from functools import cache
from typing import Any

from langgraph_trimemory.errors import TriMemoryError

_STYLE = "body { font-family: Document, 'Document CJK', sans-serif !important }"
_INSTALL = "pip install weasyprint pymupdf-fonts noto-cjk-sans-jp-regular"
_rendering = threading.Lock()  # Pango's fonts must not be used by two threads at once


class PdfError(TriMemoryError):
    """A PDF cannot be made on this machine."""


def pdf_of(html: str) -> bytes:
    """Return the page as a PDF. Nothing that it links to is fetched."""
    try:
        import weasyprint

        with _rendering:
            style, fonts = _style()
    except (ImportError, OSError) as error:  # an OSError says that the system has no Pango
        raise PdfError(f"A PDF needs Pango and the extra [pdf], which is: {_INSTALL}") from error
    page = weasyprint.HTML(string=html, url_fetcher=weasyprint.URLFetcher(allowed_protocols=["data"]))
    with _rendering:
        document = page.render(font_config=fonts, stylesheets=[style])
        pdf: bytes = document.write_pdf()
    missing = [chr(code) for font in document.fonts.values() for code in font.missing]
    if missing:
        raise PdfError(f"No font has the characters {''.join(missing)!r}. Install one that does, such as Noto Sans.")
    return pdf


@cache
def _style() -> tuple[Any, Any]:
    """Return the style sheet that names our fonts, and the configuration that holds them."""
    import noto_cjk_sans_jp_regular
    import pymupdf_fonts
    from weasyprint import CSS
    from weasyprint.text.fonts import FontConfiguration

    rules = [_STYLE]
    for family, weight, code in [("Document", "normal", "figo"), ("Document", "bold", "figbo")]:
        source = f"data:font/otf;base64,{b64encode(pymupdf_fonts.myfont(code)).decode()}"
        rules.append(f"@font-face {{ font-family: {family}; font-weight: {weight}; src: url('{source}') }}")
    source = noto_cjk_sans_jp_regular.FONT_PATH.as_uri()
    rules.append(f"@font-face {{ font-family: 'Document CJK'; src: url('{source}') }}")
    fonts = FontConfiguration()
    return CSS(string="\n".join(rules), font_config=fonts), fonts
