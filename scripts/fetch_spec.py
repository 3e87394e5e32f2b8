"""Gets a node's own description, in the form that openapi/node.json keeps."""

import json
import os
import subprocess
import tempfile
import urllib.request
from typing import Any

from astromesh_adk._core.endpoint import node_endpoint
from scripts.node_env import node_python

PRINT_DESCRIPTION = """
import json
from astromesh.api.main import app
print(json.dumps(app.openapi()))
"""


def fetch_spec(source: str) -> str:
    """`source` is a running node's URL, or a version of `astromesh` on PyPI."""
    text = _from_node(source) if "://" in source else _from_release(source)
    return json.dumps(_without_prose(json.loads(text)), indent=1, sort_keys=True) + "\n"


def _from_node(url: str) -> bytes:
    # Not through the generated client: this has to work while that is broken or missing.
    node = node_endpoint(url, os.environ.get("ASTROMESH_API_KEY"))
    request = urllib.request.Request(f"{node.url}/openapi.json")
    for name, value in node.headers:
        request.add_unredirected_header(name, value)
    with urllib.request.urlopen(request, timeout=30) as response:
        return bytes(response.read())


def _from_release(version: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.check_output([node_python(version), "-c", PRINT_DESCRIPTION], cwd=folder)


def _without_prose(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_prose(item) for item in value]
    if not isinstance(value, dict):
        return value
    # A property that is named "description" is an object, and stays.
    kept = {
        key: _without_prose(item)
        for key, item in value.items()
        if key not in ("description", "summary") or not isinstance(item, str)
    }
    for status, response in kept.get("responses", {}).items():
        if status.isdigit() or status == "default":
            response["description"] = ""  # OpenAPI requires one
    return kept
