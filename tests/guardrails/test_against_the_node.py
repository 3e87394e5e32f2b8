"""One definition, run locally and on the real node, with seeded rules and texts."""

import json
import random
import subprocess

import pytest

from astromesh_adk import Agent, LocalRuntime, agent
from scripts.node_env import node_python
from tests.support.modes import collect
from tests.support.nodes import CURRENT
from tests.support.server import Server

FRAGMENTS = [
    *(
        "ada@example.com",
        "a@b.c+d@e.f",
        "x@y",
        "é@ü.ñ",
        "555-867-5309",
        "5558675309",
        "555.867.5309",
    ),
    *("078-05-1120", "4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111", "١٢٣٤"),
    *(
        "1234",
        "567",
        "@",
        ".",
        "+",
        "-",
        "_",
        "a",
        "Straße",
        "STRASSE",
        "İ",
        "\u017fecret",
        "Secret",
    ),
    *("top secret", "email", "[FILTERED]", "salaries", "ID-42", "\t", "\u00a0", *[" "] * 9),
]
WORDS = ["secret", "top secret", "strasse", "ß", "email", "filtered", "a.", "salaries", "1234"]
PATTERNS = [r"id-\d+", r"^you", r"\bsecret\b", r"\d\s\d", r"a+$"]
# Applies the node's own engine to each case on standard input.
NODE_ENGINE = """
import json, sys
from astromesh.core.guardrails import GuardrailBlocked, GuardrailsEngine
for guardrails, text in json.load(sys.stdin):
    engine = GuardrailsEngine(guardrails)
    try:
        print(json.dumps([engine.check_output(engine.check_input(text).text).text, None]))
    except GuardrailBlocked as block:
        print(json.dumps([block.message, block.as_dict()]))
"""


def random_text(rng):
    return "".join(rng.choices(FRAGMENTS, k=rng.randint(1, 12)))


def random_rule(rng, side):
    def some(choices):
        return rng.choice([rng.choice(choices), rng.sample(choices, 2)])

    kinds = {"pii_detection": (["redact", "warn"], {})}
    if side == "input":
        key = rng.choice(["blocked_topics", "forbidden_topics"])
        kinds["topic_filter"] = ["warn"], {key: some(WORDS)}
        key = rng.choice(["max_chars", "max_characters"])
        kinds["max_length"] = ["truncate"], {key: rng.randint(10, 80)}
    else:
        keys = [("forbidden_keywords", some(WORDS)), ("blocked_patterns", some(PATTERNS))]
        kinds["content_filter"] = ["redact"], dict(rng.sample(keys, rng.randint(1, 2)))
    kind = rng.choice(list(kinds))
    actions, keys = kinds[kind]
    action = rng.choice([None, None, "block", *actions])
    optional = {"action": action, "message": rng.choice([None, f"No {kind}."])}
    return {"type": kind, **keys} | {key: value for key, value in optional.items() if value}


def random_guardrails(rng):
    return {
        side: [random_rule(rng, side) for _ in range(rng.randint(0, 3))]
        for side in ("input", "output")
    }


def test_the_rules_make_the_same_of_each_text_as_the_nodes_engine():
    rng = random.Random(18)
    rule_sets = [random_guardrails(rng) for _ in range(150)]
    cases = [(guardrails, random_text(rng)) for guardrails in rule_sets for _ in range(20)]
    command = [node_python(CURRENT), "-c", NODE_ENGINE]
    done = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True)
    assert done.stderr == ""  # where it logs a rule that it skips
    expected = list(map(json.loads, done.stdout.splitlines()))
    for (guardrails, text), outcome in zip(cases, expected, strict=True):
        result = agent("echo", guardrails=guardrails)(lambda ctx: ctx.query).run_sync(text)
        assert [result.answer, result.guardrail] == outcome, (guardrails, text)
    assert len({str(guardrail) for _, guardrail in expected}) == 6  # each block, and none


def comparable(result):
    spans = [span for span in result.trace["spans"] if span["name"].startswith("guardrails.")]
    return {
        "answer": result.answer,
        "blocked": result.blocked,
        "guardrail": result.guardrail,
        "tokens": result.tokens,
        "steps": [(step["thought"] or "", step["action"], step["result"]) for step in result.steps],
        "spans": [(span["name"], span["attributes"]) for span in spans],
    }


@pytest.mark.slow
async def test_whole_runs_and_streams_end_the_same(mode, node):
    rng = random.Random(18)
    outcomes = set()
    for _ in range(15):
        guardrails = random_guardrails(rng)
        if rng.random() < 0.4:
            count, limit = rng.choice([("output", 40), ("output", 41), ("total", 240)])
            budget = {"type": "cost_limit", "max_tokens_per_turn": limit, "count": count}
            guardrails[rng.choice(["input", "output"])].append(budget)
        guarded = Agent(
            "compared",
            "vllm/x",
            model_config={"endpoint": node.model.url},
            system_prompt=f'/think {random_text(rng)}\n/call echo {{"query": "hi"}}\n'
            f"/say {random_text(rng)}",
            tools=[Agent("echo").as_tool()],
            guardrails=guardrails,
        )
        await mode.deploy(guarded)
        for _ in range(3):
            query = random_text(rng)
            remote = await mode.run(guarded, query)
            local = await mode.run(guarded, query, runtime=LocalRuntime())
            assert comparable(local) == comparable(remote), (guardrails, query)
            outcomes.add((remote.guardrail or {}).get("direction"))
        streams = [mode.stream(guarded, query, runtime=where) for where in (None, LocalRuntime())]
        texts = ["".join(event.content for event in await collect(stream)) for stream in streams]
        assert texts[0] == texts[1], (guardrails, query)
    assert outcomes == {None, "input", "output", "run"}


def test_a_stream_cut_anywhere_sends_exactly_the_filtered_answer():
    rng = random.Random(18)

    def reply_in_pieces(peer):
        text = random_text(rng) + random_text(rng)
        cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(0, 2 * len(text))))
        pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        choices = [{"delta": {"content": piece}} for piece in pieces]
        choices.append({"delta": {}, "finish_reason": "stop"})
        events = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
        body = "".join(f"data: {event}\n\n" for event in events).encode()
        peer.respond(200, body, {"Content-Type": "text/event-stream"})

    with Server(reply_in_pieces) as server:
        for _ in range(200):
            rules = [random_rule(rng, "output") for _ in range(rng.randint(1, 2))]
            config = {"endpoint": server.url}
            guarded = Agent("a", "vllm/x", model_config=config, guardrails={"output": rules})
            *tokens, done = guarded.stream_sync("hi")
            sent = "".join(token.content for token in tokens)
            assert sent == ("" if done.result.blocked else done.result.answer), rules
