"""The real npm clients, in Chromium, through a Django app, to an agent on the real node."""

import base64
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.chat.support import PNG, chat_node, data_url, new_id, start_site, until
from tests.project.test_docs import BLOCKS
from tests.support.hosting import private_call
from tests.support.processes import ROOT

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
CLIENTS = {
    "ai-6": ("vercel", "use_chat.jsx", "--alias:ai=ai-6", "--alias:@ai-sdk/react=ai-react-6"),
    "ai-7": ("vercel", "use_chat.jsx", "--alias:ai=ai-7", "--alias:@ai-sdk/react=ai-react-7"),
    "ag-ui": ("ag-ui", "ag_ui.js"),
}
REFUND = '/think Shall I?\n/call app_refund {"number": 7}'


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    shutil.copytree(Path(__file__).with_name("clients"), folder, dirs_exist_ok=True)
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run(install, cwd=folder, check=True)
    for name, (_, *arguments) in CLIENTS.items():
        options = ["--bundle", "--jsx=automatic", "--log-level=error", f"--outfile={name}.out.js"]
        subprocess.run(["node_modules/.bin/esbuild", *arguments, *options], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def site_node():
    with chat_node() as node:
        yield node


@pytest.fixture(scope="module")
def site(site_node, tmp_path_factory):
    with start_site("django_asgi", tmp_path_factory.mktemp("site"), site_node) as site:
        yield site


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as driver:
        program = shutil.which("chromium") or pytest.fail("chromium is not on PATH")
        browser = driver.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


class Page:
    def __init__(self, tab, site, bundle, protocol):
        self.tab, self.site, self.bundle, self.protocol = tab, site, bundle, protocol
        self.id = new_id()

    def open(self, agent="hosted", history=()):
        self.tab.goto(self.site.url)
        headers = {"X-User": "ann", "X-CSRFToken": "a" * 32}
        settings = {"api": f"/{agent}/{self.protocol}/", "id": self.id, "headers": headers}
        self.tab.evaluate("document.cookie = 'csrftoken=' + 'a'.repeat(32)")
        self.tab.evaluate("s => { window.settings = s }", settings | {"history": list(history)})
        self.tab.add_script_tag(path=self.bundle)
        self.tab.wait_for_function("window.page")
        self.tab.wait_for_timeout(200)  # for the resume that the page starts with
        return self

    def do(self, action, *arguments):
        self.tab.evaluate("([action, args]) => page[action](...args)", [action, arguments])

    def __getitem__(self, name):
        return self.tab.evaluate("name => page[name]", name)

    def hooks(self):
        return self.site.journal(chat_id=self.id)

    def settle(self, turns):
        until(lambda: len(self.hooks()) == turns and not self["busy"])

    def refunds(self):
        return self.site.journal(kind="refund", session_id=self.hooks()[0]["session_id"])


@pytest.fixture(params=CLIENTS)
def page(request, chromium, site, bundles):
    tab, complaints = chromium.new_page(), []
    tab.on("pageerror", complaints.append)
    tab.on("console", lambda line: line.type == "warning" and complaints.append(line.text))
    yield Page(tab, site, bundles / f"{request.param}.out.js", CLIENTS[request.param][0])
    tab.close()
    assert complaints == []


@pytest.mark.parametrize("agent", ["hosted", "local"])
def test_text_arrives_once_and_unchanged_in_each_turn(page, agent):
    text = "¿Qué?\n\ndata: [DONE]\n<b>ñ🙂</b>\n/sleep 0"
    page.open(agent).do("say", text)
    page.settle(1)
    page.do("say", "/say Again")
    page.settle(2)
    assert page["texts"] == [f"You said: {text}", "Again"]
    assert page["thoughts"] == []
    assert page["error"] is None


def test_an_apps_tool_shows_while_it_runs_and_keeps_its_arguments_private(page, site):
    query, release = site.hold(hosted=True)
    page.open().do("say", f"{query}/say Done")
    until(lambda: page["tools"] == [["hold", "running", {}]])
    release()
    page.settle(1)
    assert page["tools"] == [["hold", "completed", {}]]
    assert page["texts"] == ["Done"]


def test_a_nodes_own_tool_and_its_thought(page):
    page.open("clock").do("say", "/think Let me look.\n/call datetime_now {}\n/say It is noon.")
    page.settle(1)
    assert page["tools"] == [["datetime_now", "completed", {}]]
    assert page["thoughts"] == ["Let me look."]
    assert page["texts"] == ["It is noon."]


def test_a_tool_that_fails(page):
    page.open().do("say", private_call("find_order", number=-1))
    page.settle(1)
    assert page["tools"] == [["find_order", "failed", {}]]


@pytest.mark.parametrize(("approved", "state"), [(True, "completed"), (False, "rejected")])
def test_an_approval_and_a_rejection(page, approved, state):
    page.open().do("say", REFUND)
    page.settle(1)
    assert page["tools"] == [["refund", "waiting", {"number": 7}]]
    assert page.refunds() == []
    page.do("decide", approved)
    page.settle(2)
    assert page["tools"] == [["refund", state, {"number": 7}]]
    assert page["texts"] == [hook["answer"] for hook in page.hooks()]
    assert len(page.refunds()) == approved
    assert page["error"] is None


def test_two_calls_are_offered_in_turn_even_if_the_reply_between_them_fails(page):
    page.open("tongueless").do("say", '/call refund {"number": 7}\n/call refund {"number": 8}')
    page.settle(1)
    page.do("decide", True)
    page.settle(2)
    first = ["refund", "completed", {"number": 7}]
    assert page["tools"] == [first, ["refund", "waiting", {"number": 8}]]
    page.do("decide", False)
    page.settle(3)
    assert page["tools"] == [first, ["refund", "rejected", {"number": 8}]]
    assert len(page.refunds()) == 1
    page.do("say", "/say Next")
    page.settle(4)
    assert page["texts"][-1] == "Next"


def test_a_blocked_answer_is_shown_as_the_guardrails_message(page):
    page.open("discreet_on_node").do("say", "/say Secrets are confidential")
    page.settle(1)
    assert page["texts"] == [page.hooks()[0]["answer"]]
    assert "Secrets" not in str(page["texts"] + page["thoughts"])


def test_a_reload_resumes_with_nothing_lost_or_doubled(page, site):
    query, release = site.hold(hosted=True)
    page.open().do("say", f"{query}/say Done")
    until(lambda: page["tools"])
    page.open(history=page["history"])
    until(lambda: page["busy"])
    release()
    page.settle(1)
    assert page["tools"] == [["hold", "completed", {}]]
    assert page["texts"] == ["Done"]
    assert page["error"] is None


def test_a_reload_after_an_approval_keeps_the_whole_message(page, site):
    page.open().do("say", '/call app_refund {"number": 1000}')
    page.settle(1)
    history = page["history"]
    page.do("decide", True)
    until(page.refunds)
    page.open(history=history)
    until(lambda: page["busy"])
    (site.folder / page.hooks()[0]["session_id"]).touch()
    page.settle(2)
    assert page["tools"] == [["refund", "completed", {"number": 1000}]]
    assert page["texts"] == [hook["answer"] for hook in page.hooks()]
    assert page["error"] is None


@pytest.mark.parametrize("page", ["ai-6", "ai-7"], indirect=True)
def test_a_call_that_was_saved_as_the_docs_say_can_be_approved_on_a_later_visit(page):
    page.open().do("say", REFUND)
    page.settle(1)
    (saved,) = page.hooks()
    page.do("say", "/say Later")  # so that the first turn is not replayed
    page.settle(2)
    exec(next(code for code in BLOCKS[ROOT / "docs/chat.md"] if "as_ui" in code), names := {})
    message = names["as_ui_message"](saved["answer_id"], saved["answer"], saved["pending"])
    page.open(history=[message])
    until(lambda: page["texts"][-1] == "Later" and not page["busy"])
    page.do("decide", True)
    page.do("send")
    page.settle(3)
    assert page["tools"] == [["refund", "completed", {"number": 7}]]
    assert len(page.refunds()) == 1


def test_a_reload_after_the_end_changes_nothing(page):
    page.open().do("say", "/say Done")
    page.settle(1)
    page.open(history=page["history"]).settle(1)
    assert page["texts"] == ["Done"]
    assert page["error"] is None


def test_a_stop_lets_an_approved_call_finish_and_shows_that_it_did(page, site):
    page.open().do("say", '/call app_refund {"number": 1000}')
    page.settle(1)
    page.do("decide", True)
    until(page.refunds)
    page.tab.evaluate("void page.stop()")
    page.tab.wait_for_timeout(500)
    (site.folder / page.hooks()[0]["session_id"]).touch()
    page.settle(2)
    assert page["tools"] == [["refund", "completed", {"number": 1000}]]
    assert page.hooks()[1]["error"] == "The run was stopped by its user"
    assert page["error"] is None


def test_a_stop(page, site):
    query, release = site.hold(hosted=True)
    page.open().do("say", query)
    until(lambda: page["tools"])
    page.do("stop")
    page.settle(1)
    release()
    assert page.hooks()[0]["kind"] == "error"
    assert page["tools"] == [["hold", "interrupted", {}]]
    assert page["error"] is None
    page.do("say", "/say Next")
    page.settle(2)
    assert page["texts"] == ["Next"]


def test_an_error(page):
    page.open("clock").do("say", "/fail 400")
    page.settle(1)
    assert page["error"] == "The answer could not be completed."
    page.do("say", "/say Better")  # which also keeps the node's circuit breaker closed
    page.settle(2)
    assert page["texts"] == ["Better"]


def test_an_upload(page, site_node):
    image = PNG + new_id().encode()
    page.open("clock").do("say", "Look", [data_url(image)])
    page.settle(1)
    assert base64.b64encode(image).decode() in str(site_node.model.requests[-1])


def test_a_teams_members_think_and_the_team_answers(page):
    page.open("pipeline").do("say", "hi")
    page.settle(1)
    assert page["thoughts"] == ["You said: hi"]
    assert page["texts"] == ["You said: You said: hi"]
