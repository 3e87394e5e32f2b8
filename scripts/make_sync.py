"""Writes each `x_sync.py` in astromesh_adk/ from the `x_async.py` beside it, with unasync."""

import ast
import re
import shutil
import sys
from pathlib import Path

import unasync

from scripts.trees import ROOT, write_or_check

PACKAGE = ROOT / "astromesh_adk"
TWINS = "*_sync.py"
BANNER = "# Generated from {} by scripts/make_sync.py. Do not edit.\n"
RENAMES = {
    "aclose": "close",
    "aclosing": "closing",
    "anext": "next",
    "handle_async_request": "handle_request",
}
# The suffix of an async module, and that of its blocking twin.
SUFFIXES = {"_async": "_sync", "_asyncio": "_threads"}
LEFTOVER = re.compile(r"(?i)\b(await\w*|asyncio|coroutine)\b")


def _renames(code: str) -> dict[str, str]:
    """Maps `AsyncNodeClient` to `NodeClient`, and each async module to its blocking twin."""
    classes = {name: name.removeprefix("Async") for name in re.findall(r"\bAsync[A-Z]\w+", code)}
    modules = {
        module.stem: module.stem.removesuffix(suffix) + twin
        for suffix, twin in SUFFIXES.items()
        for module in PACKAGE.rglob(f"*{suffix}.py")
    }
    return classes | modules | RENAMES


def build(staged: Path) -> None:
    """Generates the blocking twins of the async code."""
    for source in sorted(PACKAGE.rglob("*_async.py")):
        name = source.relative_to(PACKAGE)
        renames = _renames(source.read_text(encoding="utf-8"))
        unasync.unasync_files([str(source)], [unasync.Rule(f"{PACKAGE}/", f"{staged}/", renames)])
        twin = shutil.move(staged / name, staged / name.with_stem(renames[name.stem]))
        code = Path(twin).read_text(encoding="utf-8")
        # Unparsing drops the comments, and shows what an f-string holds on every Python.
        if leftover := LEFTOVER.search(ast.unparse(ast.parse(code))):
            sys.exit(f"{name}: {leftover[0]!r} has no blocking twin; move it to an _asyncio.py")
        Path(twin).write_text(BANNER.format(name.name) + code, encoding="utf-8")


if __name__ == "__main__":
    write_or_check(build, PACKAGE, TWINS)
