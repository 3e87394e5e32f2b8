"""The Django example's page, in a real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.apps import DJANGO, gunicorn

TEXT = "¿Qué hora es? Время\n\nevent: done\n<script>window.attacked = true</script>"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page(node):
    with gunicorn("chat.wsgi", DJANGO, ASTROMESH_URL=node.url) as url, sync_playwright() as driver:
        chromium = shutil.which("chromium") or pytest.fail("chromium is not on PATH")
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 800, "height": 700})
        page.goto(url)
        yield page
        browser.close()


def send(page, text):
    page.get_by_label("Question").fill(text)
    page.keyboard.press("Enter")


def test_tokens_and_tools_show_as_they_arrive_and_stay_text(page, tmp_path):
    send(page, "/think Let me look.\n/call datetime_now {}\n/sleep 1.5\n/say It is noon.")
    expect(page.locator(".tool")).to_have_text("datetime_now")
    assert (page.locator(".reply").text_content(), page.locator(".answer").count()) == (
        "Let me look.",
        0,
    )
    expect(page.locator(".answer")).to_have_text("It is noon.")
    send(page, f"{TEXT}\n/sleep 0")
    expect(page.locator(".answer")).to_have_count(2)
    assert page.locator(".answer").last.text_content() == f"You said: {TEXT}\n/sleep 0"
    assert page.evaluate("window.attacked") is None
    page.screenshot(path=os.environ.get("SCREENSHOT", tmp_path / "chat.png"))


def test_a_page_that_never_closes_its_source_runs_the_agent_once(page, node):
    before = len(node.model.requests)
    page.evaluate("() => { window.source = new EventSource('stream?q=/say+once') }")
    page.wait_for_function("source.readyState === EventSource.CLOSED")
    assert len(node.model.requests) == before + 1


def test_a_failure_is_shown(page):
    send(page, "/fail 500")
    expect(page.locator(".error")).to_be_visible()
    expect(page.get_by_role("button")).to_be_enabled()
