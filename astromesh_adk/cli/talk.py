"""`run` and `chat`."""

import argparse
import contextlib
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._core.chunks import new_id
from astromesh_adk._core.json import to_plain
from astromesh_adk._core.results import RunResult
from astromesh_adk.agents import Agent
from astromesh_adk.cli import terminal
from astromesh_adk.cli.targets import agent_in_file, describe_failure, use_node
from astromesh_adk.exceptions import ADKError, ConfigurationError


def run(options: argparse.Namespace) -> int:
    with _answers_only() as out:
        agent, settings = _prepare(options)
        query = _standard_input() if options.query == "-" else options.query
        with _handler_errors(options):
            if options.stream:
                result = _stream(agent, query, settings, out, options.json, options.trace)
            else:
                with terminal.spinner():
                    result = agent.run_sync(query, **settings)
                text = _json(result) if options.json else terminal.as_text(result.answer)
                print(text, file=out, flush=True)
    if options.trace:
        terminal.show_trace(result.trace)
    terminal.show_usage(result)
    return 0


def chat(options: argparse.Namespace) -> int:
    status = 0
    with _answers_only() as out:
        agent, settings = _prepare(options)
        settings["session_id"] = options.session or new_id()
        for query in _questions(out):
            try:
                with _handler_errors(options):
                    terminal.show_usage(_stream(agent, query, settings, out))
            except ADKError as error:
                terminal.complain(error)
                status = 1
    return status


@contextlib.contextmanager
def _answers_only() -> Iterator[TextIO]:
    """Returns standard output, and sends what the user's own code prints to standard error."""
    out = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):
        yield out


def _prepare(options: argparse.Namespace) -> tuple[Agent[Any], dict[str, Any]]:
    defined = agent_in_file(options.target)
    if options.local and not defined:
        raise ConfigurationError("--local needs a target of the form file.py:agent")
    use_node(options, defined, required=not defined)
    return defined or Agent(options.target), {
        "session_id": options.session,
        "context": _context(options.context),
        "timeout": options.timeout,
        "runtime": LocalRuntime() if options.local else None,
    }


def _stream(
    agent: Agent[Any],
    query: str,
    settings: dict[str, Any],
    out: TextIO,
    as_json: bool = False,
    trace: bool = False,
) -> RunResult:
    """A node's tokens include thoughts, so in a pipe they stay off standard output."""
    live = out if out.isatty() else sys.stderr
    reply = ""
    via: Any = "http" if settings["context"] or trace else "websocket"
    with agent.stream_sync(query, via=via, **settings) as stream:
        with terminal.spinner():
            first = next(stream)
        for event in itertools.chain([first], stream):
            if as_json:
                print(_json(event), file=out, flush=True)
            elif event.type == "token":
                reply += event.content
                print(terminal.as_text(event.content), end="", file=live, flush=True)
            elif event.step:
                print("\n" * bool(reply), end="", file=live, flush=True)
                print(terminal.as_line(f"→ {event.step['name']}"), file=sys.stderr, flush=True)
                reply = ""
    if reply:
        print(file=live, flush=True)
    if not as_json and (live is not out or reply != stream.result.answer):
        print(terminal.as_text(stream.result.answer), file=out, flush=True)
    return stream.result


def _questions(out: TextIO) -> Iterator[str]:
    lines = _typed_lines(out) if sys.stdin.isatty() else map(_decode, sys.stdin.buffer)
    return filter(None, map(str.strip, lines))


def _typed_lines(out: TextIO) -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives input() its editing and history)
    print("Ctrl-D ends the chat.", file=sys.stderr)
    while True:
        try:
            with contextlib.redirect_stdout(out if out.isatty() else sys.stderr):
                line = input("> ")
        except EOFError:
            print(file=sys.stderr)
            return
        yield line


def _standard_input() -> str:
    return _decode(sys.stdin.buffer.read()).replace("\r\n", "\n").rstrip("\n")


def _decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigurationError(f"standard input is not UTF-8, at byte {error.start}") from None


def _context(arguments: list[str]) -> dict[str, Any] | None:
    context: dict[str, Any] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if argument.lstrip().startswith("{"):
            try:
                context |= json.loads(argument)
            except ValueError as error:
                raise ConfigurationError(f"--context is not valid JSON: {error}") from None
        elif key and equals:
            context[key] = value
        else:
            raise ConfigurationError("--context takes a JSON object or KEY=VALUE")
    return context or None


def _json(value: object) -> str:
    return json.dumps(to_plain(value))


@contextlib.contextmanager
def _handler_errors(options: argparse.Namespace) -> Iterator[None]:
    try:
        yield
    except (ADKError, BrokenPipeError):
        raise
    except Exception as error:
        file = Path(options.target.rpartition(":")[0]).resolve()
        raise ADKError(describe_failure(error, file)) from None
