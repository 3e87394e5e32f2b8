"""Times `astromesh-adk deploy` on a folder of 100 manifests and of 1,000, against a real node."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from astromesh_adk import Agent
from astromesh_adk.testing import local_node
from scripts.node_env import node_python
from tests.support.nodes import CURRENT

SIZES = (100, 1_000)


def write_manifests(folder: Path, count: int, endpoint: str, version: str) -> None:
    """Each has a prompt of 1 kB, a tool and two guardrails, and nine in ten have a sub-agent."""
    for number in range(count):
        sub_agents = [Agent(f"agent-{number + 1}").as_tool()] if number % 10 < 9 else []
        agent = Agent(
            f"agent-{number}",
            "vllm/x",
            model_config={"endpoint": endpoint},
            system_prompt="Answer the customer's question briefly.\n" * 25 + version,
            tools=[{"type": "builtin", "name": "datetime_now"}, *sub_agents],
            guardrails={"input": "max_length", "output": "pii_detection"},
        )
        (folder / f"{agent.name}.yaml").write_text(yaml.safe_dump(agent.to_manifest()))


def timed(count: int, outcome: str, *arguments: str) -> str:
    """Runs the whole command, start-up included, and confirms the outcome for every agent."""
    command = [sys.executable, "-m", "astromesh_adk", "deploy", *arguments]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert output.count(f": {outcome}\n") == count, output
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"{seconds:.2f} s ({cpu:.2f} s)"


def measure(count: int) -> dict[str, str]:
    with local_node({}, python=node_python(CURRENT)) as node, tempfile.TemporaryDirectory() as path:
        files = path, f"--url={node.url}"
        write_manifests(Path(path), count, node.model.url, "one")
        column = {
            "`--check`": timed(count, "ok", "--check", path),
            "All are new": timed(count, "created", *files),
            "None has changed": timed(count, "unchanged", *files),
        }
        write_manifests(Path(path), count, node.model.url, "two")
        return column | {
            "`--dry-run`, all have changed": timed(count, "would be changed", "--dry-run", *files)
        }


def main() -> None:
    columns = [measure(count) for count in SIZES]
    print("| Time (client CPU) |", " | ".join(f"{count:,} manifests" for count in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for row in columns[0]:
        print(f"| {row} |", " | ".join(column[row] for column in columns), "|")


if __name__ == "__main__":
    main()
