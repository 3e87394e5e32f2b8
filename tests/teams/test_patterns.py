"""The four patterns, and what a team shares with an agent."""

import asyncio
import dataclasses
import pickle
import threading
import time

import pytest

from astromesh_adk import (
    ADKError,
    Agent,
    AgentTeam,
    Callbacks,
    ConfigurationError,
    LocalRuntime,
    ModelError,
    OutputError,
    RemoteError,
    RemoteTimeoutError,
    RemoteUnavailableError,
    RunResult,
    agent,
    disconnect,
)
from astromesh_adk.testing import fake_agents
from tests.support.modes import collect
from tests.support.server import Server, dead_url

PNG = b"\x89PNG\r\n\x1a\n"
NO_PERSONAL_DATA = {"input": ["pii_detection"], "output": ["pii_detection"]}


@dataclasses.dataclass
class Score:
    score: int


def adds(name):
    return agent(name)(lambda ctx: f"{ctx.query}+{name}")


def ask_for(name, query="go"):
    return f'/call {name} {{"query": "{query}"}}'


def bound(name, url):
    (handle := Agent(name)).bind(url)
    return handle


def spoken(events):
    """Returns each speaker's text."""
    texts = {}
    for event in events:
        if event.type == "token":
            texts[event.agent] = texts.get(event.agent, "") + event.content
    return texts


async def test_a_pipeline_passes_each_answer_on(ask, local):
    result = await ask("hi", AgentTeam("t", "pipeline", [local("a"), local("b")]), session_id="s")
    assert result.answer == "You said: You said: hi"
    assert [step["agent"] for step in result.steps] == ["a", "b"]
    assert result.steps[0]["answer"] == result.steps[0]["steps"][0]["result"] == "You said: hi"
    assert result.tokens == {"input": 200, "output": 40}
    assert result.cost == pytest.approx(240e-6)
    assert [row["calls"] for row in result.by_model] == [2]
    assert result.model == "multi"
    assert result.session_id == "s"


async def test_members_get_the_session_and_context_and_only_the_first_hears_a_person(ask):
    seen = []
    member = agent("m")(lambda ctx: seen.append((ctx.session_id, ctx.context, ctx.origin)) or "ok")
    await ask("hi", AgentTeam("t", "pipeline", [member, member]), session_id="s", context={"u": 1})
    assert seen == [("s", {"u": 1}, "human"), ("s", {"u": 1}, "agent")]


async def test_a_blocked_member_ends_a_pipeline(ask, local, model):
    rule = {"type": "topic_filter", "action": "block", "blocked_topics": ["pay"], "message": "No."}
    members = [adds("a"), local("guard", guardrails={"input": [rule]}), local("never")]
    result = await ask("pay", AgentTeam("t", "pipeline", members))
    assert result.blocked
    assert result.answer == "No."
    assert model.requests == []


async def test_parallel_members_run_at_once_and_answer_in_order(ask):
    together = threading.Barrier(3, timeout=20)

    def member(name):
        return agent(name)(lambda ctx: f"{name} heard {ctx.query}" * (together.wait() >= 0))

    result = await ask("hi", AgentTeam("t", "parallel", map(member, "abc")))
    assert result.answer == "## a\na heard hi\n\n## b\nb heard hi\n\n## c\nc heard hi"


async def test_a_supervisor_keeps_its_own_tools_and_counts_each_worker_once(ask, local):
    def today() -> str:
        return "Monday"

    lead = local("lead", f"{ask_for('a')}\n{ask_for('b')}\n/call today {{}}", tools=[today])
    team = AgentTeam("t", "supervisor", supervisor=lead, workers=[local("a"), adds("b")])
    result = await ask("hi", team)
    assert result.answer == "The tool said: You said: go | go+b | Monday"
    assert [step["agent"] for step in result.steps] == ["a", "b", "lead"]
    assert result.tokens == {"input": 300, "output": 60}
    assert len(lead.tools) == 1


async def test_a_supervisor_may_have_a_worker_as_a_tool_already(ask, local):
    worker = local("a")
    lead = local("lead", ask_for("a"), tools=[worker.as_tool()])
    result = await ask("hi", AgentTeam("t", "supervisor", supervisor=lead, workers=[worker]))
    assert [step["agent"] for step in result.steps] == ["a", "lead"]


async def test_a_swarm_hands_over_once_with_the_conversation(mode, local, model):
    entry = local("entry", memory="in_memory")
    team = AgentTeam("t", "swarm", [adds("billing"), entry, adds("sales")], entry_agent=entry)
    first = await mode.run(team, "/say I am here")
    assert first.answer == "I am here"
    stream = mode.stream(team, f"{ask_for('billing')}\n{ask_for('sales')}", first.session_id)
    events = await collect(stream)
    answer = stream.result.answer
    assert 'user: "/say I am here"\nassistant: "I am here"' in answer
    assert answer.endswith("go+billing")
    assert spoken(events) == {"billing": answer}
    assert [step["agent"] for step in stream.result.steps] == ["entry", "billing"]
    assert len(model.requests) == 2


@pytest.mark.parametrize("pattern", ["supervisor", "swarm"])
async def test_the_leads_guardrails_cover_the_others(mode, local, pattern):
    heard = []
    worker = agent("w")(lambda ctx: heard.append(ctx.query) or "Write to bob@example.com")
    lead = local("lead", ask_for("w"), guardrails=NO_PERSONAL_DATA)
    members = {"supervisor": lead, "workers": [worker]}
    team = AgentTeam(
        "t", pattern, **({"agents": [lead, worker]} if pattern == "swarm" else members)
    )
    events = await collect(mode.stream(team, "I am ada@example.com", tool_results=True))
    result = events[-1].result
    assert result.answer.endswith("Write to [REDACTED_EMAIL]")
    assert spoken(events) == {"lead": result.answer}
    assert "@example.com" not in repr([events[:-1], result.steps, heard])


async def test_a_stream_says_who_speaks_and_its_text_is_the_answer(mode, local):
    inner = AgentTeam("inner", "parallel", [local("a", "/say one two"), local("b", "/say three")])
    team = AgentTeam("outer", "pipeline", [inner, local("c", "/say four five")])
    assert spoken(await collect(mode.stream(team, "hi"))) == {
        "a": "one two",
        "b": "three",
        "c": "four five",
    }
    assert await collect(mode.stream(team, "hi").text()) == ["four", " five"]
    assert await collect(mode.stream(inner, "hi").text()) == ["## a\none two\n\n## b\nthree"]


async def test_the_text_leaves_out_an_earlier_turn_of_the_last_member(mode):
    team = AgentTeam("t", "pipeline", [adds("a"), adds("b"), adds("a")])
    assert await collect(mode.stream(team, "hi").text()) == ["hi+a+b+a"]


async def test_one_team_spans_two_nodes_and_this_process(ask, node):
    disconnect()
    with Server() as other:
        members = [bound("echo", node.url), adds("here"), bound("far", other.url)]
        team = AgentTeam("t", "pipeline", members)
        result = await ask("hi", team, session_id="s", connections={"erp": {"api_key": "k"}})
    assert result.answer == "You said: hi+here"
    assert other.requests[0].session_id == "s::far"
    assert other.requests[0].json["connections"] == {"erp": {"api_key": "k"}}


async def test_members_follow_connect_and_runtime(ask, node):
    team = AgentTeam("t", "pipeline", [adds("echo")])
    assert (await ask("hi", team)).answer == "You said: hi"
    assert (await ask("hi", team, runtime=LocalRuntime())).answer == "hi+echo"


async def test_a_lead_on_a_node_is_refused_before_any_member_runs(ask, serve):
    server = serve()
    led = AgentTeam("led", "supervisor", supervisor=Agent("lead"), workers=[Agent("w")])
    with pytest.raises(ConfigurationError, match=r"'lead'.*cannot be handed new tools"):
        await ask("hi", AgentTeam("t", "pipeline", [Agent("first"), led]))
    assert server.requests == []


@pytest.mark.parametrize("pattern", ["pipeline", "parallel"])
async def test_a_failure_names_the_member_and_keeps_the_others(ask, local, pattern):
    with pytest.raises(ModelError, match="team 't', 'bad' failed") as caught:
        await ask("hi", AgentTeam("t", pattern, [local("a"), local("bad", "/fail 400")]))
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.status == 400
    assert [(step["agent"], step["answer"]) for step in error.result.steps] == [
        ("a", "You said: hi")
    ]
    assert error.result.tokens["input"] == 100


async def test_a_worker_that_fails_is_not_hidden_by_the_leads_answer(ask, local):
    workers = [local("a"), agent("bad")(lambda ctx: 1 / 0)]
    lead = local("lead", f"{ask_for('a')}\n{ask_for('bad')}\n/say All went well")
    with pytest.raises(ADKError, match="'bad' raised ZeroDivisionError") as caught:
        await ask("hi", AgentTeam("t", "supervisor", supervisor=lead, workers=workers))
    assert caught.value.result.tokens["input"] == 300


@pytest.mark.slow
async def test_an_error_says_that_nothing_ran_only_if_that_is_so(mode):
    down = bound("down", dead_url())
    with pytest.raises(RemoteUnavailableError):
        await mode.run(AgentTeam("t", "pipeline", [down, adds("a")]), "hi")
    with pytest.raises(RemoteError, match="could not be reached") as caught:
        await mode.run(AgentTeam("t", "pipeline", [adds("a"), down]), "hi")
    assert type(caught.value) is RemoteError


@pytest.mark.parametrize("pattern", ["pipeline", "parallel"])
async def test_one_deadline_covers_the_team(mode, local, pattern):
    team = AgentTeam("t", pattern, [adds("a"), local("slow", "/sleep 30")])
    started = time.monotonic()
    with pytest.raises(RemoteTimeoutError, match=r"'slow' failed.*within 0\.5 s") as caught:
        await mode.run(team, "hi", timeout=0.5)
    assert time.monotonic() - started < 20
    assert [step["agent"] for step in caught.value.result.steps] == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["pipeline", "parallel", "supervisor"])
async def test_a_member_that_times_out_keeps_its_usage_and_its_calls(mode, local, pattern):
    async def stall():
        await asyncio.sleep(30)

    slow = local("slow", "/call stall {}", tools=[stall])
    is_led = pattern == "supervisor"
    lead = {"supervisor": local("lead", ask_for("slow")), "workers": [slow]}
    inner = AgentTeam("inner", pattern, **(lead if is_led else {"agents": [slow]}))
    with pytest.raises(RemoteTimeoutError, match="'inner' failed") as caught:
        await mode.run(AgentTeam("t", "pipeline", [inner]), "hi", timeout=2)
    assert caught.value.result.tokens["input"] == 100 + 100 * is_led
    member = caught.value.result.steps[0]["steps"][0]
    assert (member["agent"], member["answer"]) == ("slow", None)
    assert member["steps"][0]["action"] == "stall"


async def test_a_parallel_team_does_not_wait_for_a_stuck_thread(mode):
    released = threading.Event()
    team = AgentTeam("t", "parallel", [adds("a"), agent("stuck")(lambda ctx: released.wait(30))])
    with pytest.raises(RemoteTimeoutError, match="'stuck' failed"):
        await mode.run(team, "hi", timeout=0.3)
    released.set()


async def test_a_member_whose_handler_raises_is_counted(mode, model):
    class Careless(Agent):
        def handle(self, ctx):
            raise KeyError(ctx.run_default().answer)

    careless = Careless("careless", "vllm/scripted", model_config={"endpoint": model.url})
    with pytest.raises(ADKError, match="'careless' raised KeyError") as caught:
        await mode.run(AgentTeam("t", "pipeline", [careless]), "hi")
    assert caught.value.result.tokens["input"] == 100


async def test_the_trace_holds_each_members(mode, local, node):
    disconnect()
    result = await mode.run(AgentTeam("t", "pipeline", [local("a"), bound("echo", node.url)]), "hi")
    [root] = result.trace["spans"]
    assert (root["attributes"], root["status"]) == ({"agent": "t"}, "ok")
    assert [trace["agent"] for trace in result.trace["subagentes"]] == ["a", "echo"]
    assert RunResult.from_dict(result.to_dict()) == result


async def test_one_agent_in_two_nested_teams_has_two_sessions_on_its_node(mode, serve):
    server = serve()
    disconnect()
    teams = [AgentTeam(name, "pipeline", [bound("echo", server.url)]) for name in "ab"]
    await mode.run(AgentTeam("t", "pipeline", teams), "hi", "s")
    assert [peer.json["session_id"] for peer in server.requests] == ["s::a::echo", "s::b::echo"]


async def test_members_share_the_deadline(mode, local):
    team = AgentTeam("t", "pipeline", [local("step", "/sleep 0.2")] * 10)
    with pytest.raises(RemoteTimeoutError):
        await mode.run(team, "hi", timeout=0.5)


async def test_a_team_is_a_tool_and_a_batch(mode, local):
    who = agent("who")(lambda ctx: f"{ctx.query} for {ctx.context['user']}")
    team = AgentTeam("crew", "pipeline", [local("a"), who])
    boss = local("boss", ask_for("crew"), tools=[team.as_tool()])
    result = await mode.run(boss, "hi", context={"user": "ada"})
    assert result.answer == "The tool said: You said: go for ada"
    assert result.tokens["input"] == 300
    results = await mode.run_many(team, ["1", "2"], context={"user": "bob"})
    assert [each.answer for each in results] == ["You said: 1 for bob", "You said: 2 for bob"]


async def test_fakes_stand_for_members_or_for_the_whole_team(ask):
    team = AgentTeam("t", "pipeline", [Agent("a"), Agent("b")])
    with fake_agents({"a": RunResult("one", cost=None), "b": lambda call: call.query * 2}) as fake:
        result = await ask("hi", team)
        assert result.answer == "oneone"
        assert result.cost is None
        fake.answers["t"] = "whole"
        assert (await ask("hi", team)).answer == "whole"


async def test_typed_output_and_attachments_go_to_the_right_member(ask, local, model):
    team = AgentTeam("t", "pipeline", [local("a", "/say a cat"), local("b", '/say {"score": 7}')])
    assert (await ask("hi", team, output_type=Score, attachments=[PNG])).output == Score(7)
    first, last = (request["messages"][-1]["content"] for request in model.requests)
    assert first[1]["type"] == "image_url"
    assert last == "a cat"


async def test_an_output_that_does_not_fit_keeps_its_answer(ask):
    with pytest.raises(OutputError, match="'b' failed") as caught:
        await ask("q", AgentTeam("t", "pipeline", [adds("a"), adds("b")]), output_type=Score)
    assert caught.value.result.answer == "q+a+b"


async def test_callbacks_hear_of_each_model_call_once(ask, local):
    class Count(Callbacks):
        calls = 0

        def on_model_call(self, model, messages, response):
            self.calls += 1

    lead, count = local("lead", ask_for("a")), Count()
    await ask(
        "hi", AgentTeam("t", "supervisor", supervisor=lead, workers=[local("a")], callbacks=count)
    )
    assert count.calls == 3


async def test_a_subclass_is_a_member_and_a_lead(ask, model):
    class Lead(Agent):
        name, runs = "lead", 0
        system_prompt = ask_for("worker")

        def on_before_run(self, ctx):
            self.runs += 1

    class Worker(Agent):
        name = "worker"

        def handle(self, ctx):
            return "done"

    lead = Lead(model="openai/any", model_config={"endpoint": model.url})
    assert (await ask("hi", AgentTeam("t", "swarm", [lead, Worker]))).answer == "done"
    assert lead.runs == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [({"connections": {"erp": {}}}, "connections"), ({"output_type": Score}, "output_type")],
)
async def test_what_a_team_cannot_honour_is_refused(ask, options, named):
    with pytest.raises(ConfigurationError, match=named):
        await ask("hi", AgentTeam("t", "parallel", [adds("a")]), **options)


@pytest.mark.parametrize(
    ("pattern", "members", "named"),
    [
        ("relay", {"agents": [Agent("a")]}, "pattern must be one of"),
        ("pipeline", {"agents": []}, "agents must be a list"),
        ("pipeline", {"agents": Agent("a")}, "agents must be a list"),
        ("pipeline", {"agents": ["a"]}, r"agents\[0\] must be an agent"),
        ("parallel", {"agents": [Agent("a")], "workers": [Agent("b")]}, "would ignore workers"),
        ("supervisor", {"workers": [Agent("a")]}, "supervisor must be an agent"),
        ("swarm", {"agents": [Agent("a"), Agent("b"), Agent("b")]}, "two tools 'b'"),
        ("swarm", {"agents": [AgentTeam("x", "pipeline", [Agent("a")]), Agent("b")]}, "is a team"),
    ],
)
def test_a_team_that_cannot_work_is_refused_when_it_is_made(pattern, members, named):
    with pytest.raises(ValueError, match=named):
        AgentTeam("t", pattern, **members)


def test_a_team_shows_the_members_that_it_was_given():
    a, b = Agent("a"), Agent("b")
    led, swarm = AgentTeam("t", "supervisor", None, a, [b]), AgentTeam("t", "swarm", [a, b])
    assert (led.agents, led.supervisor, led.workers, led.entry_agent) == ([], a, [b], None)
    assert (swarm.agents, swarm.supervisor, swarm.workers) == ([a, b], None, [])
    assert swarm.entry_agent is a


def test_a_team_pickles_and_is_not_deployed():
    team = pickle.loads(pickle.dumps(AgentTeam("t", "parallel", [Agent("a")])))
    assert team.members[0].name == "a"
    for method in (team.deploy, team.deploy_sync, team.to_manifest):
        with pytest.raises(ConfigurationError, match="deploy each of its members"):
            method()


@pytest.mark.parametrize("pattern", ["pipeline", "supervisor", "swarm"])
async def test_a_team_has_the_type_of_the_member_that_writes_its_answer(ask, local, pattern):
    writer = local("writer", "/say [1, 2]", output_type=list[int])
    other = local("other", output_type=list[int] if pattern == "swarm" else None)
    members = {
        "pipeline": {"agents": [other, writer]},
        "supervisor": {"supervisor": writer, "workers": [other]},
        "swarm": {"agents": [writer, other]},
    }
    assert (await ask("hi", AgentTeam("t", pattern, **members[pattern]))).output == [1, 2]


async def test_the_type_of_an_earlier_member_is_not_the_teams(ask, local):
    first = local("first", "/say [1, 2]", output_type=list[int])
    result = await ask("hi", AgentTeam("t", "pipeline", [first, local("last")]))
    assert (result.answer, result.output) == ("You said: [1, 2]", None)
