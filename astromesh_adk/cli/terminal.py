"""Output for people. Text from a model or a node never acts on the terminal."""

import contextlib
import json
import logging
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TextIO, cast

from astromesh_adk._core.extras import needs_extra
from astromesh_adk._core.results import RunResult

if TYPE_CHECKING:
    from rich.console import Console

_FLAGS = {"runtime=LocalRuntime()": "--local", "drop_python_tools=True": "--drop-python-tools"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_text(text: object) -> str:
    """Shows control characters as escapes, in place of obeying them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", str(text).replace("\r\n", "\n"))


def as_line(text: object) -> str:
    return _visible(" ".join(as_text(text).split()))


def _visible(line: str) -> str:
    """Escapes every invisible character, because some of them reverse the text that follows."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


class _EscapedErrors:
    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)

    def write(self, text: str) -> int:
        print(as_text(text), end="", file=sys.stderr, flush=True)
        return len(text)


@contextlib.contextmanager
def escaping_user_code() -> Iterator[None]:
    """Escapes what tools print and what is logged of them, and sends it to standard error."""
    logger = logging.getLogger("astromesh_adk")
    logger.addFilter(_escape_record)
    try:
        with contextlib.redirect_stdout(cast("TextIO", _EscapedErrors())):
            yield
    finally:
        logger.removeFilter(_escape_record)


def _escape_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = as_text(logging.Formatter().format(record)), None
    record.exc_info = record.exc_text = None
    return True


def complain(error: Exception) -> None:
    message = " ".join([str(error), *getattr(error, "__notes__", ())])
    for keyword, flag in _FLAGS.items():
        message = message.replace(keyword, flag)
    print("error:", as_line(message), file=sys.stderr)


def console(*, stderr: bool = False) -> "Console":
    with needs_extra("cli", "The command line"):
        from rich.console import Console
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextlib.contextmanager
def spinner() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    output = console(stderr=True)
    from rich.live import Live
    from rich.spinner import Spinner

    with Live(Spinner("dots", "Running"), console=output, transient=True, redirect_stdout=False):
        yield


def show_withheld(result: RunResult) -> None:
    """Lists the calls that did not run, so that the answer is not taken for their outcome."""
    for proposal in result.proposals:
        _show_call("proposed, not run", proposal.tool, proposal.arguments)
    if result.pending:
        _show_call("waiting for approval", result.pending.tool, result.pending.arguments)


def _show_call(state: str, tool: str, arguments: object) -> None:
    shown = (
        "(arguments unknown)" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    )
    print(f"{state}: {as_line(tool)} {_visible(shown)}", file=sys.stderr, flush=True)


def show_usage(result: RunResult) -> None:
    if sys.stderr.isatty():
        tokens = result.tokens
        cost = "unknown" if result.cost is None else f"{result.cost:.6f}"
        usage = (
            f"{tokens['input']} tokens in, {tokens['output']} out · cost {cost} · "
            f"{result.latency_ms / 1000:.2f} s · session {as_line(result.session_id)}"
        )
        console(stderr=True).print(usage, style="dim", soft_wrap=True)


def show_trace(trace: dict[str, Any] | None) -> None:
    output = console(stderr=True)
    from rich.tree import Tree

    spans = (trace or {}).get("spans") or []
    children: defaultdict[str | None, list[dict[str, Any]]] = defaultdict(list)
    known = {span.get("span_id") for span in spans}
    for span in spans:
        parent = span.get("parent_span_id")
        children[parent if parent in known else None].append(span)
    root = Tree(as_line(f"trace {(trace or {}).get('trace_id', 'not available')}"))
    branches: list[tuple[Tree, str | None]] = [(root, None)]
    for branch, span_id in branches:
        for span in children.pop(span_id, ()):
            tool = (span.get("attributes") or {}).get("tool", "")
            failed = "(error)" if span.get("status") == "error" else ""
            label = f"{span.get('name')} {tool} {span.get('duration_ms') or 0:.1f} ms {failed}"
            branches.append((branch.add(as_line(label)), span.get("span_id")))
    output.print(root)
