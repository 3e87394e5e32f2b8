"""`agents`: lists the agents on a node."""

import argparse
import sys

from astromesh_adk._client.client_sync import NodeClient
from astromesh_adk.cli.targets import use_node
from astromesh_adk.cli.terminal import as_line, console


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
