"""The shop example, started by its one command, in a real Chromium."""

import os
import shutil
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from scripts.node_env import node_python
from tests.support.nodes import CURRENT
from tests.support.processes import ROOT, service
from tests.support.server import reserved_port

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.fail("chromium is not on PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def sign_in(browser):
    """Starts a new shop. Each call gives a new visitor's page."""
    port, node = reserved_port(), {"ASTROMESH_NODE_PYTHON": str(node_python(CURRENT))}
    command, pages, errors = [sys.executable, "examples/shop/demo.py", port], [], []

    def sign_in(name, password="oolong"):
        pages.append(page := browser.new_page(viewport={"width": 900, "height": 680}))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        return page

    with service(command, port, ROOT, 90, **node) as url:
        yield sign_in
        for page in pages:
            page.close()
    assert errors == []


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()


def click(page, name):
    expect(page.get_by_role("log")).to_have_attribute("aria-busy", "false")
    page.get_by_role("button", name=name, exact=True).click()


def last_answer(page):
    return page.locator(".answer p").last


def status(page, number):
    return page.locator(f'[data-number="{number}"] .status')


def test_an_order_is_looked_up_and_refunded_on_a_click(sign_in, tmp_path):
    page = sign_in("ada")
    send(page, "Where is order 1042?")
    expect(page.locator(".tool")).to_have_text("Looking up your order")
    expect(last_answer(page)).to_contain_text("Your Cast-iron teapot has shipped, and arrives on")
    send(page, "One of the cups in 1017 is cracked. Can I get a refund?")
    expect(page.locator(".approval strong")).to_have_text("Refund order 1017?")
    expect(page.get_by_role("button", name="Send")).to_be_visible()
    page.screenshot(path=os.environ.get("SCREENSHOT", tmp_path / "shop.png"))

    page.reload()  # the history, with the waiting refund, now comes from the database
    expect(page.locator(".question")).to_have_count(2)
    expect(status(page, 1017)).to_have_text("Delivered")
    click(page, "Refund")
    expect(last_answer(page)).to_contain_text("Done. $29.00 for the Glass tea cup set")
    expect(status(page, 1017)).to_have_text("Refunded")

    send(page, "Refund 1042 too")
    expect(page.locator(".approval")).to_have_count(2)
    click(page, "Keep order")
    expect(last_answer(page)).to_contain_text("not refunded")
    for _ in range(2):
        expect(page.get_by_role("log")).to_have_attribute("aria-busy", "false")
        expect(page.locator(".choices")).to_have_text(["Approved", "Declined"])
        expect(status(page, 1042)).to_have_text("Shipped")
        page.reload()


def test_a_tab_that_is_out_of_date_says_why_its_click_did_nothing(sign_in):
    first = sign_in("ada")
    send(first, "Refund 1017")
    expect(first.locator(".approval")).to_be_visible()
    click(second := sign_in("ada"), "Refund")
    expect(status(second, 1017)).to_have_text("Refunded")
    click(first, "Keep order")
    expect(first.get_by_role("alert")).to_contain_text("no longer waits")
    expect(status(first, 1017)).to_have_text("Refunded")


def test_customers_are_kept_apart(sign_in):
    expect(sign_in("ada", "wrong").get_by_role("alert")).to_contain_text("do not match")
    ada, grace = sign_in("ada"), sign_in("grace")
    markup = '<img src=x onerror="window.attacked = true"> ¿1042?'
    send(ada, markup)
    expect(last_answer(ada)).to_contain_text("teapot")
    send(grace, "Refund order 1042")
    expect(grace.locator(".approval")).to_be_visible()
    click(grace, "Refund")
    expect(last_answer(grace)).to_have_text("There is no order 1042 on this account.")
    for page in (ada, grace):
        page.reload()
    expect(grace.locator(".question")).to_have_text(["Refund order 1042"])
    expect(ada.locator(".question")).to_have_text([markup])
    expect(status(ada, 1042)).to_have_text("Shipped")
    assert ada.evaluate("window.attacked") is None


def test_a_reload_resumes_an_answer_and_stop_ends_one(sign_in):
    page = sign_in("ada")
    send(page, "Where is order 1043?")
    page.locator(".tool").wait_for()
    page.reload()
    expect(page.get_by_text("We are packing your Sencha sampler")).to_have_count(1)
    expect(page.locator(".question")).to_have_text(["Where is order 1043?"])

    with page.expect_response("**/chat/"):
        send(page, "Where is order 1042?")
    page.get_by_role("button", name="Stop").dispatch_event("click")
    expect(page.locator(".note")).to_have_text("Stopped.")
    expect(page.get_by_role("button", name="Send")).to_be_visible()
