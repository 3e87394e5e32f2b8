"""The manual's code runs, with the real node and the scripted model in place of its hosts."""

import json
import re
import subprocess
import sys

import pytest

from scripts.node_env import node_python
from tests.support.nodes import AGENTS, CURRENT, start_node
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = {page: re.findall(r"(?s)```python\n(.*?)```", page.read_text()) for page in PAGES}
BILLING = {"prompts": {"system": '/say {"customer": "Ada", "cents": 1200}'}}


@pytest.fixture(scope="module")
def manuals_node():
    with start_node(
        {"support": AGENTS["clock"], "orders": AGENTS["gated"], "billing": BILLING}
    ) as node:
        yield node


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCKS[page]], ids=lambda page: page.name
)
def test_the_python_blocks_run(page, manuals_node, monkeypatch):
    def localized(block):
        block = re.sub(r"https://\w+\.example\.com", manuals_node.url, block)
        config = {"endpoint": manuals_node.model.url}
        block = block.replace(
            'model="openai/gpt-4o-mini"', f'model="vllm/x", model_config={config}'
        )
        return block.replace('"openai/gpt-4o-mini"\n', f'"vllm/x"; model_config = {config}\n')

    monkeypatch.setenv("ASTROMESH_NODE_PYTHON", str(node_python(CURRENT)))
    blocks = json.dumps(list(map(localized, BLOCKS[page])))
    command = [sys.executable, "-Werror", "-m", "tests.support.run_page"]
    done = subprocess.run(command, cwd=ROOT, input=blocks, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text()):
        headings = re.findall(
            r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text(errors="replace")
        )
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert anchor in ["", *slugs], f"{file}#{anchor}"
