"""Writes astromesh_adk/_sync/ from astromesh_adk/_async/ with unasync."""

import ast
import re
import sys
from pathlib import Path

import unasync

from scripts.trees import ROOT, write_or_check

SOURCE = ROOT / "astromesh_adk" / "_async"
MIRROR = ROOT / "astromesh_adk" / "_sync"
BANNER = "# Generated from astromesh_adk/_async/{} by scripts/make_sync.py. Do not edit.\n"
RENAMES = {
    "_async": "_sync",
    "aio": "blocking",
    "aclose": "close",
    "aclosing": "closing",
    "aiter_sse": "iter_sse",
    "anext": "next",
    "handle_async_request": "handle_request",
    "AsyncConnectionPool": "ConnectionPool",
    "AsyncHTTPTransport": "HTTPTransport",
    "AsyncNetworkBackend": "NetworkBackend",
    "AsyncFeed": "Feed",
    "AsyncNodeClient": "NodeClient",
    "AsyncRunStream": "RunStream",
}
LEFTOVER = re.compile(r"(?i)\b(await\w*|asyncio|coroutine)\b")


def build(mirror: Path) -> None:
    """Generates the blocking twin of the async code."""
    sources = sorted(SOURCE.rglob("*.py"))
    rule = unasync.Rule(f"{SOURCE}/", f"{mirror}/", RENAMES)
    unasync.unasync_files([str(source) for source in sources], [rule])
    for source in sources:
        name = source.relative_to(SOURCE).as_posix()
        code = (mirror / name).read_text(encoding="utf-8")
        # Unparsing drops the comments, and shows what an f-string holds on every Python.
        if leftover := LEFTOVER.search(ast.unparse(ast.parse(code))):
            sys.exit(f"_async/{name}: {leftover[0]!r} has no blocking twin; move it to _io/")
        (mirror / name).write_text(BANNER.format(name) + code, encoding="utf-8")


if __name__ == "__main__":
    write_or_check(build, MIRROR)
