"""Writes generated/ from openapi/ with openapi-python-client."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml
from openapi_spec_validator import validate

from astromesh_adk._client.description import outline
from scripts.overlay import apply_overlay
from scripts.trees import ROOT, write_or_check

OPENAPI = ROOT / "openapi"
PACKAGE = ROOT / "generated" / "astromesh_node_api"


def full_description(node: dict[str, Any]) -> dict[str, Any]:
    """The node's description with the overlay applied."""
    description = apply_overlay(node, yaml.safe_load((OPENAPI / "overlay.yaml").read_bytes()))
    for methods in description["paths"].values():
        for operation in methods.values():
            # FastAPI appends the path to the name of an operation that the overlay has not named.
            operation["operationId"] = re.sub(r"_v1_.*", "", operation["operationId"])
    validate(description)
    return description


def build(package: Path) -> None:
    """Generates the low-level client."""
    node = json.loads((OPENAPI / "node.json").read_bytes())
    description = package.with_name("description.json")
    description.write_text(json.dumps(full_description(node)))
    options = {
        "--path": description,
        "--config": OPENAPI / "config.yaml",
        "--custom-template-path": OPENAPI / "templates",
        "--output-path": package,
        "--meta": "none",
    }
    subprocess.run(
        [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
        + [f"{option}={value}" for option, value in options.items()],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    for module in list(package.rglob("*.py")):
        if not module.stat().st_size:
            module.unlink()
    (package / "py.typed").touch()
    (package / "outline.json").write_text(json.dumps(outline(node), indent=1) + "\n")


if __name__ == "__main__":
    write_or_check(build, PACKAGE)
