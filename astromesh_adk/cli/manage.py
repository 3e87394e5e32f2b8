"""`agents` and `deploy`."""

import argparse
import sys

from astromesh_adk._client.client_sync import NodeClient
from astromesh_adk.cli.targets import agent_in_file, use_node
from astromesh_adk.cli.terminal import as_line, console
from astromesh_adk.exceptions import ConfigurationError


def agents(options: argparse.Namespace) -> int:
    output = console()
    from rich.table import Table

    use_node(options)
    table = Table("NAME", "STATUS", "VERSION", "ERROR", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for agent in sorted(NodeClient(timeout=options.timeout).agents.list(), key=lambda a: a.name):
        table.add_row(*map(as_line, (agent.name, agent.status, agent.version, agent.error or "")))
    if not sys.stdout.isatty():
        output.width = 10_000  # one line for each agent, for grep
    output.print(table)
    return 0


def deploy(options: argparse.Namespace) -> int:
    defined = agent_in_file(options.file)
    use_node(options, defined)
    if defined:
        deployed = defined.deploy_sync(
            drop_python_tools=options.drop_python_tools,
            templated=options.templated,
            timeout=options.timeout,
        )
    elif options.drop_python_tools or options.templated:
        raise ConfigurationError("--drop-python-tools and --templated are for file.py:agent")
    else:
        deployed = NodeClient(timeout=options.timeout).agents.apply(options.file)
    print(as_line(f"{deployed.agent}: {deployed.status}"))
    return 0
