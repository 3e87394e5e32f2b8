"""A run is an `invoke_agent` span, and its models and tools are spans under it."""

import contextlib
import socket
import subprocess
import sys
import threading
import time

import pytest
import uvicorn
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from astromesh_adk import Agent, AgentTeam, ModelError, connect
from astromesh_adk.contrib.asgi import tools_app
from tests.support.hosting import SECRET, deployed, private_call, scripted_agent
from tests.support.modes import collect, eventually
from tests.support.server import hang

EXPORTER = InMemorySpanExporter()
PROVIDER = TracerProvider()
PROVIDER.add_span_processor(SimpleSpanProcessor(EXPORTER))
TRACER = PROVIDER.get_tracer("app")


class Spans:
    def all(self):
        return sorted(EXPORTER.get_finished_spans(), key=lambda span: span.start_time)

    def named(self, start):
        return [span for span in self.all() if span.name.startswith(start)]

    def under(self, parent):
        return [s for s in self.all() if s.parent and s.parent.span_id == parent.context.span_id]

    def trace_ids(self):
        return {span.context.trace_id for span in self.all()}


@pytest.fixture
def spans(monkeypatch):
    # `set_tracer_provider` works once in a process, and could not be undone for other tests.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", PROVIDER)
    EXPORTER.clear()
    return Spans()


def look_up(name: str):
    with TRACER.start_as_current_span("SELECT"):
        return f"The balance of {name}"


def fail(name: str):
    raise KeyError(name)


async def test_view_run_model_and_python_tool_form_one_trace(ask, host, spans):
    agent = host.agent(look_up, system_prompt="PRIVATE")
    with TRACER.start_as_current_span("GET /chat") as view:
        result = await ask(host.call("look_up", name="PRIVATE"), agent)
    [run] = spans.under(view)
    [tool] = spans.named("execute_tool look_up")
    chats = spans.named("chat scripted")
    assert run.name == f"invoke_agent {agent.name}"
    assert run.kind == (trace.SpanKind.CLIENT if host.on_node else trace.SpanKind.INTERNAL)
    assert dict(run.attributes).items() >= {
        ("gen_ai.operation.name", "invoke_agent"),
        ("gen_ai.agent.name", agent.name),
        ("gen_ai.conversation.id", result.session_id),
        ("gen_ai.usage.input_tokens", 200),
        ("gen_ai.usage.output_tokens", 40),
    }
    assert len(chats) == 2
    assert chats[0].attributes["gen_ai.usage.output_tokens"] == 20
    assert chats[0].attributes["gen_ai.request.model"] == "scripted"
    assert all(span in spans.under(run) for span in (*chats, tool))
    assert [span.name for span in spans.under(tool)] == ["SELECT"]
    assert spans.trace_ids() == {view.context.trace_id}
    assert "PRIVATE" not in "".join(span.to_json() for span in spans.all())


@contextlib.contextmanager
def instrumented(app):
    """Serves an ASGI app with a span around each request, as its instrumentation would."""

    async def traced(scope, receive, send):
        with TRACER.start_as_current_span("POST /tools"):
            await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(traced, lifespan="off", ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


async def test_a_tool_in_a_web_app_joins_the_runs_trace_and_links_to_its_request(mode, node, spans):
    agent = scripted_agent(node.model, look_up)
    with instrumented(tools_app(agent)) as url:
        connect(node.url, tools_url=url, tools_secret=SECRET)
        with deployed(node, agent):
            await mode.run(agent, private_call("look_up", name="Ada"))
    [run], [tool] = spans.named("invoke_agent"), spans.named("execute_tool look_up")
    [link] = tool.links
    assert tool in spans.under(run)
    assert tool.context.trace_id == run.context.trace_id != link.context.trace_id
    assert link.context in [request.context for request in spans.named("POST /tools")]


async def test_a_nodes_own_tool_and_address(ask, node, spans):
    result = await ask("/call datetime_now {}", Agent("clock"))
    [run] = spans.named("invoke_agent")
    [tool] = spans.named("execute_tool datetime_now")
    assert tool in spans.under(run)
    assert run.start_time <= tool.start_time <= tool.end_time <= run.end_time
    assert node.url.endswith(f"{run.attributes['server.address']}:{run.attributes['server.port']}")
    assert run.attributes["astromesh.node.trace_id"] == result.trace["trace_id"]


async def test_a_sub_agent_is_under_the_call_that_asked_it(ask, host, spans):
    helper = host.agent()
    await ask(host.ask(helper, "hi"), host.agent(helper.as_tool()))
    [call] = spans.named(f"execute_tool {helper.name}")
    [below] = spans.under(call)
    assert below.name == f"invoke_agent {helper.name}"
    assert "chat scripted" in [span.name for span in spans.under(below)]


async def test_a_teams_members_are_under_the_team(ask, host, spans):
    members = [host.agent(), host.agent()]
    await ask("hi", AgentTeam("team", "parallel", members))
    [team] = spans.named("invoke_agent team")
    assert team.kind == trace.SpanKind.INTERNAL
    assert {span.name for span in spans.under(team)} == {f"invoke_agent {m.name}" for m in members}


async def test_a_failure_has_its_class_and_not_its_message(ask, host, spans):
    agent = host.agent(fail, max_iterations=1)
    with pytest.raises(ModelError):
        await ask(host.call("fail", name="PRIVATE"), agent)
    [run], [tool] = spans.named("invoke_agent"), spans.named("execute_tool fail")
    assert run.status.status_code == tool.status.status_code == trace.StatusCode.ERROR
    assert run.attributes["error.type"] == "ModelError"
    assert run.attributes["gen_ai.usage.input_tokens"] == 100
    assert tool.attributes["error.type"] == "KeyError"
    assert "PRIVATE" not in "".join(span.to_json() for span in spans.all())


async def test_a_stream_that_is_read_after_its_view_returned(mode, model, spans):
    with TRACER.start_as_current_span("GET /chat") as view:
        stream = mode.stream(scripted_agent(model), "hi")
    async for _ in stream:
        assert not trace.get_current_span().is_recording()
    assert [span.name.split()[0] for span in spans.under(view)] == ["invoke_agent"]


async def test_a_stream_that_is_closed_ends_its_span(mode, serve, spans):
    serve(hang)
    async with mode.stream(Agent("a"), "hi") as stream:
        await anext(stream)
    await eventually(mode, spans.all)
    [run] = spans.all()
    assert run.attributes["astromesh.cancelled"] is True
    assert run.status.status_code == trace.StatusCode.UNSET


async def test_a_batchs_runs_are_siblings(mode, model, spans):
    with TRACER.start_as_current_span("job") as job:
        await mode.run_many(scripted_agent(model), ["a", "b", "c"], concurrency=2)
    assert [len(spans.under(run)) for run in spans.under(job)] == [1, 1, 1]


@pytest.mark.parametrize("skew", [-3600, 3600])
async def test_a_node_whose_clock_is_off(mode, serve, spans, skew):
    start = time.time() + skew
    times = {"start_time": start, "end_time": start}
    told = [
        {"name": "agent.run", "span_id": "a", **times},
        {"name": "llm.complete", "span_id": "b", "parent_span_id": "a", "status": "error", **times},
    ]
    serve(lambda peer: peer.answer("Hi", trace={"spans": told}))
    await mode.run(Agent("a"), "hi")
    [run], [chat] = spans.named("invoke_agent"), spans.named("chat")
    assert run.start_time - 1000 <= chat.start_time <= run.end_time + 1000
    assert chat.status.status_code == trace.StatusCode.ERROR


async def test_a_trace_of_an_unknown_shape_costs_no_result(mode, serve, spans):
    serve(lambda peer: peer.answer("Hi", trace={"spans": [{"name": 3}]}))
    assert (await mode.run(Agent("a"), "hi")).answer == "Hi"
    assert len(spans.all()) == 1


async def test_a_stream_that_is_not_sampled_fetches_no_trace(mode, serve, spans):
    server = serve()
    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(1, 1, is_remote=True))):
        await collect(mode.stream(Agent("a"), "hi"))
    assert len(server.requests) == 1
    assert spans.all() == []


def test_nothing_is_imported_for_an_app_that_does_not_trace(model):
    program = f"""
import sys
from astromesh_adk import Agent

agent = Agent("a", "vllm/x", model_config={{"endpoint": {model.url!r}}})
agent.run_sync("hi")
assert not [name for name in sys.modules if name.startswith("opentelemetry")]
import opentelemetry.trace
agent.run_sync("hi")
assert "astromesh_adk._observer.spans" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
