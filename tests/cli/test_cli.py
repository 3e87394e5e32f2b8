"""The command line, as a process, on the real node."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest
import yaml

from astromesh_adk import Agent, __version__
from tests.support.nodes import CURRENT, OLDER, start_node
from tests.support.server import dead_url, hang

COMMAND = [sys.executable, "-m", "astromesh_adk"]
TOOL_QUERY = "/think Hm.\n/call datetime_now {}\n/say Late."


@pytest.fixture
def cli(node, tmp_path, monkeypatch):
    monkeypatch.setenv("ASTROMESH_URL", node.url)
    monkeypatch.chdir(tmp_path)

    def cli(*arguments, stdin=b"", status=0):
        done = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True)
        assert done.returncode == status, done.stderr
        return done.stdout.decode(), done.stderr.decode()

    return cli


@pytest.fixture
def agents_file(node, tmp_path):
    (tmp_path / "mine.py").write_text(f"""
from astromesh_adk import Agent, agent
local = agent("local")(lambda ctx: print("noise") or "here: " + str(1 // len(ctx.query)))
class Remote(Agent):
    "/say deployed"
    name, model = "from-a-file", "vllm/x"
    model_config = {{"endpoint": "{node.model.url}"}}
(bound := Remote()).bind("{dead_url()}")
""")


def test_the_answer_alone_goes_to_standard_output(cli):
    assert cli("run", "echo", "hi") == ("You said: hi\n", "")
    assert cli("run", "echo", "-", stdin="\ufeffañá\r\nb\r\n".encode())[0] == "You said: añá\nb\n"
    assert cli("run", "clock", TOOL_QUERY, "--stream") == (
        "Late.\n",
        "Hm.\n→ datetime_now\nLate.\n",
    )


def test_version(cli):
    assert cli("--version") == (f"astromesh-adk {__version__}\n", "")


def test_json_session_and_context(cli):
    arguments = "run", "greeter", "hi", "--json", "--session=s9"
    result = json.loads(cli(*arguments, "--context", '{"customer": "A"}')[0])
    assert (result["answer"], result["session_id"]) == ("Hello, A", "s9")
    lines = cli(*arguments, "--stream", "--context", "customer=B")[0].splitlines()
    assert [(e["type"], e["content"]) for e in map(json.loads, lines)] == [
        ("token", "Hello, B"),
        ("done", ""),
    ]


def test_trace(cli):
    out, err = cli("run", "clock", TOOL_QUERY, "--trace")
    [tool] = [line for line in err.splitlines() if "tool.call datetime_now" in line]
    assert (out, tool.index("tool.call"), tool[-3:]) == ("Late.\n", 8, " ms")


def on_a_terminal(*arguments, typed=()):
    """Returns what the command shows. Each of `typed` is a prompt and the keys that answer it."""
    ours, theirs = pty.openpty()
    waiting, written = list(typed), b""
    with subprocess.Popen([*COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with contextlib.suppress(OSError):  # how a terminal ends
            while piece := os.read(ours, 2**16):
                written += piece
                if waiting and written.endswith(waiting[0][0]):
                    os.write(ours, waiting.pop(0)[1])
    os.close(ours)
    return written.decode()


def test_a_terminal_gets_usage_and_no_escapes_from_the_model(cli):
    shown = on_a_terminal("run", "echo", "/say [bold]x[/bold] \x1b]0;title\x07 \x9b2J")
    assert r"[bold]x[/bold] \x1b]0;title\x07 \x9b2J" in shown
    assert "100 tokens in, 20 out" in shown


def test_an_unknown_cost_is_not_shown_as_free(cli, serve):
    paid = {"provider": "anthropic", "model": "claude-unlisted", "tokens_in": 9, "calls": 1}
    usage = {"tokens_in": 9, "tokens_out": 0, "model": "claude-unlisted", "by_model": [paid]}
    server = serve(lambda peer: peer.answer(peer.accept(), usage=usage))
    assert "cost unknown" in on_a_terminal("run", "echo", "hi", f"--url={server.url}")


def test_what_a_tool_prints_or_raises_is_escaped(cli, node, tmp_path):
    (tmp_path / "noisy.py").write_text(f"""
from astromesh_adk import Agent
def shout(text: str):
    print(text)
    raise ValueError(text)
noisy = Agent("noisy", "vllm/x", tools=[shout], model_config={{"endpoint": "{node.model.url}"}})
""")
    arguments = "run", "noisy.py", '/call shout {"text": "\\u001b[2J"}', "--local", "--stream"
    for shown in (cli(*arguments)[1], on_a_terminal(*arguments)):
        assert "\x1b[2J" not in shown
        assert "ValueError: \\x1b[2J" in shown


def test_calls_that_did_not_run_are_listed(cli):
    query = '/call http_post {"path": "/a\\u202eb", "body": {}}'
    waiting = 'waiting for approval: http_post {"path": "/a\\u202eb", "body": {}}\n'
    assert cli("run", "buyer", query)[1] == waiting
    proposed = 'proposed, not run: shop_refund {"order": 7}\n'
    assert cli("run", "proposer", '/call shop_refund {"order": 7}')[1] == proposed


@pytest.mark.slow
def test_chat_asks_before_a_pending_call_runs(cli, erp):
    erp.requests.clear()
    question = b"[y/N] "
    # This agent's model asks again after a rejection.
    typed = [(b"> ", b"Order two\n"), (question, b"\n"), (question, b"y\n"), (b"> ", b"\x04")]
    assert on_a_terminal("chat", "gated", typed=typed).count("waiting for approval") == 2
    assert [write.json for write in erp.requests] == [{"qty": 2}]


def test_chat_runs_a_chain(cli):
    out, err = cli("chat", "broken_link", stdin=b"hi\n", status=1)
    assert out == ""
    assert "'failing_link', a link of the chain" in err


def test_a_teams_stream_names_each_speaker(cli, tmp_path):
    (tmp_path / "crew.py").write_text("""
from astromesh_adk import Agent, AgentTeam
crew = AgentTeam("crew", "pipeline", [Agent("echo"), Agent("greeter")])
""")
    out, err = cli("run", "crew.py", "hi", "--stream", "--context", "customer=A")
    assert out == "Hello, A\n"
    assert err == "[echo]\nYou said: hi\n[greeter]\nHello, A\n"


def test_chat_keeps_one_session_and_outlives_an_error(cli, serve):
    def handler(peer):
        peer.answer(query) if (query := peer.accept()) != "bad" else None

    server = serve(handler)
    out, err = cli("chat", "a", f"--url={server.url}", stdin=b"one\n\nbad\ntwo\n", status=1)
    assert (out, err.count("error:")) == ("one\ntwo\n", 1)
    assert len({request.session_id for request in server.requests}) == 1


def test_agents(cli):
    [row] = [line for line in cli("agents")[0].splitlines() if line.startswith("unbuildable")]
    assert row.split()[1] == "draft"
    assert "no-such-pattern" in row


@pytest.mark.usefixtures("agents_file")
@pytest.mark.slow
def test_agents_in_files(cli, node, tmp_path):
    assert cli("run", "mine.py:local", "x", "--local")[0] == "here: 1\n"
    assert (
        "mine.py, line 3: ZeroDivisionError"
        in cli("run", "mine.py:local", "", "--local", status=1)[1]
    )
    assert cli("deploy", "mine.py:Remote")[0] == "from-a-file: created\n"
    assert cli("deploy", "mine.py:bound", f"--url={node.url}")[0] == "from-a-file: unchanged\n"
    assert cli("run", "mine.py:Remote", "hi")[0] == "deployed\n"
    manifest = Agent("from-yaml", "vllm/x", model_config={"endpoint": node.model.url}).to_manifest()
    (tmp_path / "a.yaml").write_text(yaml.safe_dump(manifest), "utf-8-sig", newline="\r\n")
    assert cli("deploy", "a.yaml")[0] == "from-yaml: created\n"


@pytest.mark.usefixtures("agents_file")
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "nobody", "hi"], "not found"),
        (["run", "echo", "hi", "--url=localhost"], "scheme"),
        (["run", "echo", "hi", "--context={"], "--context"),
        (["run", "echo", "hi", '--context={"a":' + "[" * 50_000 + "]" * 50_000 + "}"], "too deep"),
        (["run", "echo", "hi", "--timeout=nan"], "timeout"),
        (["run", "looping", "hi"], "max_iterations"),
        (["run", "mine.py:absent", "hi"], "no agent named 'absent'"),
        (["run", "mine.py:local", "hi"], "pass --local"),
        (["run", "absent.py:a", "hi"], "no such file"),
        (["deploy", "absent.yaml"], "absent.yaml"),
    ],
)
def test_an_error_is_one_line(cli, arguments, cause):
    out, err = cli(*arguments, status=1)
    assert (out, err[:7], err.count("\n")) == ("", "error: ", 1)
    assert cause in err


def test_ctrl_c_and_a_closed_pipe_are_quiet(cli, serve):
    server = serve(hang)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, "run", "a", "hi", f"--url={server.url}"], **pipes) as process:
        while not server.requests:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)
    with subprocess.Popen([*COMMAND, "run", "echo", "hi"], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.slow
def test_doctor(cli, serve, monkeypatch):
    def gateway(peer):
        if peer.headers.get("x-api-key") != "right":
            peer.respond(401)
        else:
            peer.respond(
                426 if peer.is_socket else 200, {"status": "", "version": "1", "agents": []}
            )

    lines = cli("doctor")[0].splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 5
    assert CURRENT in lines[2]
    assert cli("doctor", f"--url={dead_url()}", status=1)[0].startswith("FAIL reach")
    url = f"--url={serve(gateway).url}"
    assert "FAIL key accepted" in cli("doctor", url, status=1)[0]
    monkeypatch.setenv("ASTROMESH_API_KEY", "right")
    assert "FAIL key accepted" in cli("doctor", url, status=1)[0]  # it is ASTROMESH_URL's key
    monkeypatch.delenv("ASTROMESH_URL")
    assert "FAIL WebSocket" in cli("doctor", url, status=1)[0]
    with start_node({}, version=OLDER[0]) as old:
        assert "/run: removed body.origen" in cli("doctor", f"--url={old.url}")[0]


@pytest.mark.parametrize("target", ["shop/agents.py:a", "shop.agents:a", "shop:a"])
def test_an_agent_inside_a_package_that_imports_it(cli, tmp_path, target):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").write_text(
        "from astromesh_adk import agent\nfrom .agents import a"
    )
    (tmp_path / "shop/agents.py").write_text(
        "from . import agent\nprint('loaded')\na = agent('a')(lambda c: 'in')"
    )
    assert cli("run", target, "hi", "--local") == ("in\n", "loaded\n")


def test_a_file_may_import_from_the_current_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # as under the installed command
    (tmp_path / "app").mkdir()
    (tmp_path / "app/words.py").write_text("WORD = 'found'")
    (tmp_path / "app/agents.py").write_text(
        "from astromesh_adk import agent\nfrom app import words\n"
        "a = agent('a')(lambda c: words.WORD)"
    )
    assert cli("run", "app/agents.py", "hi", "--local")[0] == "found\n"


def test_a_syntax_error_names_its_line(cli, tmp_path):
    (tmp_path / "broken.py").write_text("\ndef (")
    assert "broken.py, line 2" in cli("run", "broken.py", "hi", status=1)[1]


@pytest.mark.slow
def test_a_node_on_this_machine_can_call_a_files_tools(cli, node, tmp_path):
    (tmp_path / "who.py").write_text(f"""
from astromesh_adk import Agent
def whoami(ctx):
    return "It is " + ctx.context["user"]
who = Agent("cli-who", "vllm/x", tools=[whoami], model_config={{"endpoint": "{node.model.url}"}})
""")
    cli("deploy", "who.py", f"--tools-url={dead_url()}")
    assert "It is ada" in cli("run", "who.py", "/call whoami", "--context=user=ada")[0]
    assert "It is bob" in cli("chat", "who.py", "--context=user=bob", stdin=b"/call whoami")[0]
    (tmp_path / "in.csv").write_text("query,user\n/call whoami,cy\n")
    cli("batch", "who.py", "in.csv", "--output=out.jsonl")
    assert "It is cy" in (tmp_path / "out.jsonl").read_text()


def test_url_wins_over_a_malformed_variable(cli, node, monkeypatch):
    monkeypatch.setenv("ASTROMESH_URL", "http://[")
    assert cli("run", "echo", "hi", f"--url={node.url}")[0] == "You said: hi\n"
    assert "ASTROMESH_URL" in cli("run", "echo", "hi", status=1)[1]


@pytest.mark.parametrize("options", [[], ["--json"], ["--stream"], ["--stream", "--json"]])
@pytest.mark.parametrize("name", ["looping", "broken_link"])
def test_a_run_that_did_not_finish_exits_with_1(cli, name, options):
    out, err = cli("run", name, "hi", *options, status=1)
    assert err.splitlines()[-1].startswith("error: ")
    assert '"done"' not in out if len(options) == 2 else out == ""
