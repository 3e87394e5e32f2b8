"""Rewrites openapi/node.json, generated/ and the blocking twins, all or nothing."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from astromesh_adk import ADKError
from astromesh_adk._client.description import differences, outline
from scripts.fetch_spec import fetch_spec
from scripts.make_sync import TWINS
from scripts.trees import ROOT, replace_tree

SPEC = Path("openapi/node.json")
INPUTS = ("astromesh_adk", "generated", "openapi", "scripts")
OUTPUTS = {"generated": "*", "astromesh_adk": TWINS}
STEPS = {
    "generating the client": ["scripts.generate"],
    "generating the blocking twins": ["scripts.make_sync"],
    # This is what notices a renamed field that the hand-written code uses.
    "checking the code against the new client": ["mypy", "--no-error-summary"],
}


def regenerate(source: str | None) -> None:
    old_spec = (ROOT / SPEC).read_text()
    new_spec = fetch_spec(source) if source else old_spec
    changes = differences(outline(json.loads(old_spec)), outline(json.loads(new_spec)))
    print("\n".join(changes) or "The node's API has not changed.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        stage = Path(folder)
        for tree in INPUTS:
            replace_tree(ROOT / tree, stage / tree)
        shutil.copy(ROOT / "pyproject.toml", stage)
        (stage / SPEC).write_text(new_spec)
        for step, command in STEPS.items():
            if subprocess.run([sys.executable, "-m", *command], cwd=stage).returncode:
                sys.exit(f"Failed while {step}. Nothing was changed.")
        for tree, pattern in OUTPUTS.items():
            replace_tree(stage / tree, ROOT / tree, pattern)
        (ROOT / SPEC).write_text(new_spec)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "source", nargs="?", help="a running node's URL or a PyPI version (default: node.json)"
    )
    try:
        regenerate(parser.parse_args().source)
    except (ADKError, OSError, ValueError, KeyError, subprocess.CalledProcessError) as error:
        sys.exit(f"Could not get the node's description: {error!r}")
