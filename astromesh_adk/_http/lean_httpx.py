"""Imports httpx, but leaves its command line until `httpx.main` is asked for.

Where click and rich are installed, loading them for that command takes longer than httpx itself.
"""

import importlib
import sys
from typing import Any

__all__ = ["httpx"]

_COMMAND_LINE = "httpx._main"


def _import_without_command_line() -> None:
    modules: dict[str, Any] = sys.modules
    modules[_COMMAND_LINE] = None  # httpx takes this for a missing extra
    try:
        names = vars(importlib.import_module("httpx"))
    finally:
        del modules[_COMMAND_LINE]
    notice_of_missing_extra = names.pop("main")

    def load_on_use(name: str) -> Any:
        if name != "main":
            raise AttributeError(f"module 'httpx' has no attribute {name!r}")
        try:
            main = importlib.import_module(_COMMAND_LINE).main
        except ImportError:
            main = notice_of_missing_extra
        main.__module__ = "httpx"  # as httpx sets it for each of its names
        return names.setdefault("main", main)

    names["__getattr__"] = load_on_use
    names["__dir__"] = lambda: sorted({*names, "main"})


if "httpx" not in sys.modules:
    _import_without_command_line()

import httpx  # noqa: E402
