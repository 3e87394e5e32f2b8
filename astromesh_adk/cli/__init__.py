"""The `astromesh-adk` command."""

import argparse
import contextlib
import importlib
import io
import os
import sys
from collections.abc import Sequence

from astromesh_adk import __version__
from astromesh_adk._core.deadline import DEFAULT_TIMEOUT
from astromesh_adk._core.lacking import COMMANDS
from astromesh_adk.exceptions import ADKError

_DOCTOR_TIMEOUT = 15.0


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    parser, arguments = _parser(), sys.argv[1:] if arguments is None else arguments
    if arguments and arguments[0] in COMMANDS:
        parser.error(f"there is no command {arguments[0]} here: {COMMANDS[arguments[0]]}")
    options = parser.parse_args(arguments)
    if getattr(options, "timeout", 0) is None:
        options.timeout = _DOCTOR_TIMEOUT if options.command == "doctor" else DEFAULT_TIMEOUT
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Only the chosen command's module is loaded, for a quick start.
    module = importlib.import_module(f"{__name__}.{options.module}")
    try:
        with contextlib.ExitStack() as options.resources:  # what stays open until the command ends
            status: int = getattr(module, options.command)(options)
        sys.stdout.flush()
    except ADKError as error:
        from astromesh_adk.cli.terminal import complain  # --help starts sooner without it

        complain(error)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Or Python would report it again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _parser() -> argparse.ArgumentParser:
    node = argparse.ArgumentParser(add_help=False)
    node.add_argument("--url", help="the node (default: ASTROMESH_URL)")
    node.add_argument("--timeout", type=float, metavar="SECONDS", help="default: 600; doctor: 15")
    agent = argparse.ArgumentParser(add_help=False, parents=[node])
    agent.add_argument("target", metavar="TARGET", help="an agent's name, or file.py:agent")
    agent.add_argument(
        "--context",
        action="append",
        default=[],
        metavar="JSON|KEY=VALUE",
        help="the run's context; may be repeated",
    )
    agent.add_argument("--local", action="store_true", help="run file.py:agent here, node or not")
    talk = argparse.ArgumentParser(add_help=False, parents=[agent])
    talk.add_argument("--session", metavar="ID", help="continue this session")

    parser = argparse.ArgumentParser(
        prog="astromesh-adk",
        description="Run and manage agents on an Astromesh node. The key is ASTROMESH_API_KEY.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, module: str, text: str, *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=text, description=text, parents=parents)
        command.set_defaults(module=module)
        return command

    run = add("run", "talk", "ask an agent once", talk)
    run.add_argument("query", metavar="QUERY", help="the question, or - for standard input")
    run.add_argument("--stream", action="store_true", help="show text and tools as they come")
    run.add_argument("--json", action="store_true", help="print the whole result as JSON")
    run.add_argument("--trace", action="store_true", help="show the spans as a tree")
    add("chat", "talk", "talk to an agent, in one session", talk)
    batch = add("batch", "batch", "ask an agent about each row of a file", agent)
    batch.set_defaults(session=None)
    batch.add_argument("file", metavar="FILE", help="CSV or JSON Lines, with a query column")
    batch.add_argument("--output", required=True, metavar="FILE", help="CSV or JSON Lines")
    batch.add_argument("--query-column", default="query", metavar="NAME")
    batch.add_argument("--id-column", metavar="NAME", help="default: id, if there is one")
    batch.add_argument("--session-column", metavar="NAME", help="rows of a session run in order")
    batch.add_argument("--encoding", help="the input's, such as cp1252 (default: Unicode)")
    batch.add_argument("--concurrency", type=int, default=16, metavar="N")
    batch.add_argument("--rate", type=float, metavar="N", help="the most requests a second")
    batch.add_argument("--max-cost", type=float, metavar="DOLLARS")
    batch.add_argument("--max-tokens", type=int, metavar="N")
    batch.add_argument("--checkpoint", metavar="FILE", help="default: the output, + .checkpoint")
    batch.add_argument("--resend", action="store_true", help="send failed rows again")
    add("agents", "manage", "list the node's agents", node)
    files = argparse.ArgumentParser(add_help=False, parents=[node])
    files.add_argument("--tools-url", metavar="URL", help="where the node calls Python tools")
    files.add_argument("--drop-python-tools", action="store_true", help="leave them behind")
    files.add_argument("--drop-handlers", action="store_true", help="deploy without handlers")
    files.add_argument("--templated", action="store_true", help="let the node render the prompt")
    files.add_argument(
        "--unchecked",
        action="append",
        default=[],
        metavar="PATH",
        help="send this part of a manifest as it is, to a newer node; may be repeated",
    )
    file_help = "a YAML manifest, a folder of them, or file.py:agent"
    deploy = add("deploy", "deploy", "create or update agents and make them live", files)
    deploy.add_argument("files", nargs="+", metavar="FILE", help=file_help)
    only = deploy.add_mutually_exclusive_group()
    only.add_argument("--check", action="store_true", help="only check the files, with no node")
    only.add_argument("--dry-run", action="store_true", help="only show what would change")
    doctor = add("doctor", "doctor", "check the way to a node, and compare its agents", files)
    doctor.add_argument("files", nargs="*", metavar="FILE", help=file_help)
    serve = add("node", "node", "run a real node and a scripted model here, for development")
    serve.add_argument("--port", type=int, default=8700, help="the node's (default: 8700)")
    serve.add_argument("--model-port", type=int, default=8701, metavar="PORT", help="default: 8701")
    add("demo", "demo", "start a real node with a scripted model, and run an agent on it")
    return parser
