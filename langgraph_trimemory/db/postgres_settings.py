"""What a PostgreSQL URL asks for.

The schema is taken out of it and set after connecting, because a pooler refuses or drops libpq's `options`.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg_pool import AsyncConnectionPool

from langgraph_trimemory.errors import InvalidInputError

_LONGEST_NAME = 63  # bytes; the server would cut a longer one short, and two schemas could become one
# In `options`, a space ends a setting unless a backslash stands before it.
_SEARCH_PATH = re.compile(r"(?:^|(?<!\\)\s)(?:-c\s*|--)search[_-]path=((?:\\.|[^\s\\])*)", re.IGNORECASE)


class Settings(NamedTuple):
    conninfo: str
    options: dict[str, Any]  # for psycopg's `connect`
    search_path: str | None = None
    schema: str | None = None  # to be made if it is missing


def settings_of(source: object) -> Settings:
    """Those of a URL, or of an async pool, which threads cannot borrow from."""
    if isinstance(source, str):
        return _of_url(source)
    if isinstance(source, AsyncConnectionPool):
        conninfo, options = source.conninfo, source.kwargs or {}
        if isinstance(conninfo, str) and isinstance(options, dict) and not getattr(source, "_configure", None):
            options = {name: value for name, value in options.items() if not name.endswith("_factory")}
            return Settings(_checked(conninfo), options)
    raise InvalidInputError(
        f"This {type(source).__name__} cannot be used from other threads. "
        "Pass its URL or a psycopg_pool.ConnectionPool, which serve async calls too."
    )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _of_url(url: str) -> Settings:
    url, schema = _take_schema(url)
    parts = conninfo_to_dict(_checked(url))
    options = str(parts.get("options", ""))
    paths = [re.sub(r"\\(.)", r"\1", path) for path in _SEARCH_PATH.findall(options)]
    if schema and paths:
        raise InvalidInputError("The PostgreSQL URL has both `schema` and a `search_path`. Leave one of them out.")
    if paths:
        # None leaves it out, which lets libpq read PGOPTIONS.
        parts["options"] = _SEARCH_PATH.sub("", options).strip() or None
    conninfo = make_conninfo("", **parts)
    if schema:
        return Settings(conninfo, {}, quoted(schema), schema)
    return Settings(conninfo, {}, paths[-1] if paths else None)


def _take_schema(url: str) -> tuple[str, str | None]:
    """The URL without `schema=NAME`, which libpq does not know, and that name."""
    address, _, query = url.rpartition("?")
    fields = query.split("&")
    names = [unquote(field.removeprefix("schema=")) for field in fields if field.startswith("schema=")]
    if not address or not names:
        return url, None
    if len(names) > 1 or not names[0].isprintable() or not 0 < len(names[0].encode()) <= _LONGEST_NAME:
        raise InvalidInputError(f"The PostgreSQL URL's `schema` must be one name, of 1 to {_LONGEST_NAME} bytes.")
    others = "&".join(field for field in fields if not field.startswith("schema="))
    return f"{address}?{others}" if others else address, names[0]


def _checked(url: str) -> str:
    """Refuse a malformed URL without quoting it: any part of it may be part of the password."""
    after_password = re.sub(r"^[^@/]*@", "", url.partition("://")[2])
    if "@" not in after_password.partition("?")[0]:
        with suppress(psycopg.Error, UnicodeError):
            if re.fullmatch(r"[\d,]*", str(conninfo_to_dict(url).get("port", ""))):
                return make_conninfo(url)
    raise InvalidInputError(
        "The PostgreSQL URL is malformed. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "and percent-encode any of `@ / % ? #` and spaces in the password."
    )
