"""`run` and `chat`."""

import argparse
import contextlib
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TextIO

from astromesh_adk._agent.call import Via
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._core.ids import new_id
from astromesh_adk._core.json import to_plain
from astromesh_adk._core.results import RunResult
from astromesh_adk.agents import Agent
from astromesh_adk.cli import terminal
from astromesh_adk.cli.targets import agent_in_file, describe_failure, serve_tools_nearby, use_node
from astromesh_adk.exceptions import ADKError, ConfigurationError

if TYPE_CHECKING:
    from astromesh_adk._run.stream_sync import RunStream


def run(options: argparse.Namespace) -> int:
    out = sys.stdout
    with terminal.escaping_user_code():
        agent, settings = agent_and_settings(options)
        query = _standard_input() if options.query == "-" else options.query
        with _reporting(options, options.trace) as report:
            if options.stream:
                via: Via = "http" if options.trace else "auto"  # only HTTP returns the trace
                stream = agent.stream_sync(query, via=via, **settings)
                report(_show_stream(stream, out, options.json))
            else:
                with terminal.spinner():
                    result = agent.run_sync(query, **settings)
                text = _json(result) if options.json else terminal.as_text(result.answer)
                print(text, file=out, flush=True)
                report(result)
    return 0


def chat(options: argparse.Namespace) -> int:
    out, status = sys.stdout, 0
    with terminal.escaping_user_code():
        agent, settings = agent_and_settings(options)
        session_id = options.session or new_id()
        del settings["session_id"]
        for query in _questions(out):
            try:
                with _reporting(options) as report:
                    result = _show_stream(agent.stream_sync(query, session_id, **settings), out)
                    report(result)
                    while result.pending and sys.stdin.isatty():
                        answer = agent.confirm_sync if _approves(out) else agent.reject_sync
                        with terminal.spinner():
                            result = answer(result, **settings)
                        print(terminal.as_text(result.answer), file=out, flush=True)
                        report(result)
            except ADKError as error:
                terminal.complain(error)
                status = 1
    return status


def agent_and_settings(options: argparse.Namespace) -> tuple[Agent[Any], dict[str, Any]]:
    defined = agent_in_file(options.target)
    if options.local and not defined:
        raise ConfigurationError("--local needs a target of the form file.py:agent")
    use_node(options, defined, required=not defined)
    if defined and not options.local:
        serve_tools_nearby(options, defined)
    return defined or Agent(options.target), {
        "session_id": options.session,
        "context": _context(options.context),
        "timeout": options.timeout,
        "runtime": LocalRuntime() if options.local else None,
    }


def _show_stream(stream: "RunStream[Any]", out: TextIO, as_json: bool = False) -> RunResult:
    """A node's tokens include thoughts, so in a pipe they stay off standard output."""
    live = out if out.isatty() else sys.stderr
    reply, speaker = "", None
    with stream:
        with terminal.spinner():
            first = next(stream)
        try:
            for event in itertools.chain([first], stream):
                if as_json:
                    print(_json(event), file=out, flush=True)
                    continue
                if event.agent and event.agent != speaker:
                    _note(f"[{event.agent}]", live, reply)
                    reply, speaker = "", event.agent
                if event.type == "token":
                    reply += event.content
                    print(terminal.as_text(event.content), end="", file=live, flush=True)
                elif event.step:
                    _note(f"→ {event.step['name']}", live, reply)
                    reply = ""
        finally:
            print("\n" * bool(reply), end="", file=live, flush=True)
    if not as_json and (live is not out or reply != stream.result.answer):
        print(terminal.as_text(stream.result.answer), file=out, flush=True)
    return stream.result


def _note(text: str, live: TextIO, unended_line: str) -> None:
    print("\n" * bool(unended_line), end="", file=live, flush=True)
    print(terminal.as_line(text), file=sys.stderr, flush=True)


def _approves(out: TextIO) -> bool:
    try:
        return _ask("Approve it? [y/N] ", out).strip().lower() in ("y", "yes")
    except EOFError:
        raise KeyboardInterrupt from None  # to leave with the call unanswered


def _ask(prompt: str, out: TextIO) -> str:
    with contextlib.redirect_stdout(out if out.isatty() else sys.stderr):
        return input(prompt)


def _questions(out: TextIO) -> Iterator[str]:
    lines = _typed_lines(out) if sys.stdin.isatty() else map(_decode, sys.stdin.buffer)
    return filter(None, map(str.strip, lines))


def _typed_lines(out: TextIO) -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (gives input() its editing and history)
    print("Ctrl-D ends the chat.", file=sys.stderr)
    while True:
        try:
            line = _ask("> ", out)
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
            except RecursionError:
                raise ConfigurationError("--context is nested too deeply") from None
        elif key and equals:
            context[key] = value
        else:
            raise ConfigurationError("--context takes a JSON object or KEY=VALUE")
    return context or None


def _json(value: object) -> str:
    return json.dumps(to_plain(value))


@contextlib.contextmanager
def _reporting(
    options: argparse.Namespace, trace: bool = False
) -> Iterator[Callable[[RunResult], None]]:
    """Yields the function that shows what an answer does not, and applies it to a failed run."""

    def report(result: RunResult) -> None:
        terminal.show_withheld(result)
        if trace:
            terminal.show_trace(result.trace)
        terminal.show_usage(result)

    try:
        yield report
    except ADKError as error:
        if error.result:
            report(error.result)
        raise
    except BrokenPipeError:
        raise
    except Exception as error:
        raise ADKError(describe_failure(error, options.target)) from None
