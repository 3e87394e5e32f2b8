"""The tutorial's chat page, in a real Chromium."""

import sys
from pathlib import Path

from playwright.sync_api import expect

from scripts.node_env import node_python
from tests.browser.test_shop import browser, send  # noqa: F401
from tests.support.nodes import CURRENT
from tests.support.tutorial import followed


def test_a_refund_waits_for_the_click(browser, tmp_path):  # noqa: F811
    node = str(node_python(CURRENT))
    with followed(tmp_path, Path(sys.executable).parent, ASTROMESH_NODE_PYTHON=node) as url:
        page = browser.new_page()
        page.goto(url)
        last_answer = page.locator("#log p").last
        for decision, status in [("Reject", "shipped"), ("Approve", "refunded")]:
            send(page, '/call refund {"number": 1042}')
            page.get_by_role("button", name=decision).click()
            expect(last_answer).to_contain_text(f"was {decision.lower()}")
            send(page, '/call find_order {"number": 1042}')
            expect(last_answer).to_contain_text(status)
        page.close()
