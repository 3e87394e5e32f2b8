"""Guardrails on a local run."""

import contextlib
import json

import pytest

from astromesh_adk import Agent, ConfigurationError, ModelError, OutputError, agent, tool
from astromesh_adk.testing import scripted_model
from tests.support.modes import collect

NO_SALARIES = {"type": "topic_filter", "action": "block", "blocked_topics": ["salaries"]}
NO_SECRET = {"type": "content_filter", "action": "block", "forbidden_keywords": ["secret"]}


@pytest.fixture(scope="module")
def shared_model():
    with scripted_model() as model:
        yield model


@pytest.fixture
def model(shared_model):
    shared_model.requests.clear()
    return shared_model


@pytest.fixture
def define(model):
    def define(name="guarded", input=(), output=(), **options):
        config = {"endpoint": model.url}
        guardrails = {"input": input, "output": output}
        return Agent(name, "vllm/x", model_config=config, guardrails=guardrails, **options)

    return define


@tool
def contact() -> str:
    return "The secret address is ada@example.com"


def tokens(events):
    return [event.content for event in events if event.type == "token"]


async def test_blocked_input_reaches_neither_model_nor_handler_nor_memory(mode, model, define):
    guarded = define(input=NO_SALARIES | {"message": "Ask HR."}, memory="in_memory")
    seen = []
    guarded.handle = lambda ctx: seen.append(ctx.query)
    result = await mode.run(guarded, "List the SALARIES")
    assert result.blocked
    assert result.answer == "Ask HR."
    assert result.guardrail == {
        "direction": "input",
        "rule": "topic_filter",
        "reason": "blocked topic",
    }
    assert seen == []
    assert model.requests == []
    await mode.run(guarded, "hi", result.session_id)
    assert "SALARIES" not in json.dumps(model.requests)


async def test_the_handler_the_model_and_memory_get_filtered_text(mode, model, define):
    guarded = define(input="pii_detection", output=NO_SECRET, memory="in_memory")
    seen = []
    guarded.handle = lambda ctx: seen.append(ctx.query)
    first = await mode.run(guarded, "I am ada@example.com")
    assert seen == ["I am [REDACTED_EMAIL]"]
    await mode.run(guarded, "a secret", first.session_id)
    await mode.run(guarded, "again", first.session_id)
    assert [message["content"] for message in model.requests[-1]["messages"]][-5:] == [
        "I am [REDACTED_EMAIL]",
        "You said: I am [REDACTED_EMAIL]",
        "a secret",
        "I can't help with that request.",
        "again",
    ]


async def test_the_query_beside_an_attachment_is_filtered(mode, model, define):
    picture = "https://files.example.com/a.png"
    await mode.run(define(input="pii_detection"), "ada@example.com", attachments=[picture])
    text, image = model.requests[-1]["messages"][-1]["content"]
    assert text["text"] == "[REDACTED_EMAIL]"
    assert image["image_url"]["url"] == picture


async def test_a_redacting_rule_still_streams_word_by_word(mode, define):
    query = "/say Pay with 4111 1111 1111 1111 or write to ada@example.com today"
    events = await collect(mode.stream(define(output="pii_detection"), query))
    assert "".join(tokens(events)) == "Pay with [REDACTED_CC] or write to [REDACTED_EMAIL] today"
    assert events[-1].result.answer == "".join(tokens(events))
    assert tokens(events)[:2] == ["Pay ", "with "]


async def test_nothing_of_a_blocked_reply_is_streamed(mode, define):
    events = await collect(mode.stream(define(output=NO_SECRET), "/say Here is the secret"))
    assert [event.type for event in events] == ["done"]
    assert events[0].result.guardrail["direction"] == "output"
    assert "Here is" not in json.dumps(events[0].result.to_dict())


@pytest.mark.parametrize("rule", ["pii_detection", NO_SECRET])
async def test_thoughts_and_tool_results_are_filtered_too(mode, define, rule):
    query = "/think The secret is bob@example.com\n/call contact {}\n/say Done"
    guarded = define(output=rule, tools=[contact])
    events = await collect(mode.stream(guarded, query, tool_results=True))
    result = events[-1].result
    assert result.answer == "Done"
    assert not result.blocked
    assert "tool_result" in [event.type for event in events]
    assert "@" not in json.dumps([[e.content, e.step] for e in events] + [result.to_dict()])


async def test_an_unfinished_runs_steps_are_filtered(mode, define):
    guarded = define(output="pii_detection", tools=[contact], max_iterations=1)
    with pytest.raises(ModelError) as caught:
        await mode.run(guarded, "/call contact {}\n/loop")
    assert "[REDACTED_EMAIL]" in caught.value.result.steps[0]["observation"]
    assert "@" not in json.dumps([caught.value.detail, caught.value.result.to_dict()])


async def test_a_handlers_own_answer_is_filtered(mode):
    guarded = agent("own", guardrails={"output": ["pii_detection"]})(
        lambda ctx: "Call 555-867-5309"
    )
    events = await collect(mode.stream(guarded, "hi"))
    assert tokens(events) == ["Call [REDACTED_PHONE]"]
    assert events[-1].result.steps[-1]["result"] == "Call [REDACTED_PHONE]"


async def test_a_handler_cannot_swallow_a_spent_budget(mode, model, define):
    guarded = define(output={"type": "cost_limit", "max_tokens_per_turn": 30})

    def handle(ctx):
        for _ in range(5):
            with contextlib.suppress(Exception):
                ctx.complete("hi")
        return "All is well"

    guarded.handle = handle
    result = await mode.run(guarded, "hi")
    assert len(model.requests) == 2
    assert result.guardrail["reason"] == "token budget 30 exceeded (40)"
    assert result.tokens == {"input": 200, "output": 40}


async def test_a_sub_agents_tokens_count_and_its_own_rules_hold(mode, model, define):
    helper = define("helper", input="pii_detection")
    limit = {"type": "cost_limit", "max_tokens_per_turn": 40}
    boss = define(input=limit, tools=[helper.as_tool()])
    result = await mode.run(boss, '/call helper {"query": "ada@example.com"}')
    assert result.guardrail["reason"] == "token budget 40 exceeded (40)"
    assert model.requests[-1]["messages"][-1]["content"] == "[REDACTED_EMAIL]"


async def test_typed_output_is_read_from_the_filtered_answer(mode, define):
    guarded = define(output=["pii_detection", NO_SECRET], output_type=dict[str, str])
    result = await mode.run(guarded, '/say {"to": "ada@example.com"}')
    assert result.output == {"to": "[REDACTED_EMAIL]"}
    with pytest.raises(OutputError, match="guardrail"):
        await mode.run(guarded, '/say {"to": "secret"}')


@pytest.mark.parametrize(
    ("guardrails", "message"),
    [
        (["pii_detection"], "guardrails must be a mapping"),
        ({"Output": "pii_detection"}, "Did you mean 'output'"),
        ({"input": ["PII_Detection"]}, r"input\[0\]\.type .* Did you mean 'pii_detection'"),
        ({"input": NO_SALARIES | {"action": "Block"}}, "Did you mean 'block'"),
        ({"output": NO_SALARIES}, "for input only"),
        ({"output": "content_filter"}, "does nothing without forbidden_keywords"),
    ],
)
async def test_a_rule_that_a_deploy_refuses_is_refused_locally(mode, model, guardrails, message):
    broken = Agent("a", "vllm/x", model_config={"endpoint": model.url}, guardrails=guardrails)
    with pytest.raises(ConfigurationError, match=message):
        await mode.run(broken, "hi")
    with pytest.raises(ConfigurationError, match=message):
        broken.to_manifest()
    assert model.requests == []


@pytest.mark.parametrize("unit", ["a", "a.", "a@", "a@b", "a@b.c+", "1", "1234 ", "-", "a-@"])
def test_text_that_makes_a_plain_search_quadratic_is_filtered(unit):
    """The node's expression needs minutes for some of these, which the run's timeout would show."""
    rules = {"input": ["pii_detection"], "output": ["pii_detection"]}
    echo = agent("echo", guardrails=rules)(lambda ctx: ctx.query)
    text = "@ 1234 " + unit * (300_000 // len(unit))
    assert echo.run_sync(f"{text} ada@example.com", timeout=30).answer.endswith(" [REDACTED_EMAIL]")
