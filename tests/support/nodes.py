"""The real node that the tests share."""

from astromesh_adk.testing import local_node
from scripts.node_env import node_python
from tests.support.server import dead_url

CURRENT = "0.74.1"
OLDER = ("0.40.0", "0.60.0")

SCORE = {"score": {"type": "integer"}}
ORDER = '/call http_post {"path": "/orders", "body": {"qty": 2}}'
GATED = {
    "tools": [
        {
            "type": "integration",
            "name": "http",
            "connection": "erp",
            "actions": ["post"],
            "confirm": ["post"],
        }
    ]
}
CLOCK = {"type": "builtin", "name": "datetime_now"}
LOOPING = {
    "tools": [CLOCK],
    "prompts": {"system": "/call datetime_now {}\n/loop"},
    "orchestration": {"max_iterations": 2},
}


def asks(agent, **spec):
    """A spec with that agent as its tool `ask`."""
    return {"tools": [{"type": "agent", "name": "ask", "agent": agent}], **spec}


def followed_by(agent, **link):
    return {"chain": {"on_complete": [{"agent": agent, **link}]}}


def output_rule(**rule):
    return {"guardrails": {"output": [rule]}}


ODD_NAMES = ["two words", "señal", "what?", "tag#1", "100%", "a+b"]
AGENTS = {
    "echo": {},
    "clock": {"tools": [{"type": "builtin", "name": "datetime_now"}]},
    "greeter": {"prompts": {"system": "/say Hello, {{ customer }}"}},
    "scorer": {"output_schema": SCORE},
    "chained": {"chain": {"on_complete": [{"agent": "echo"}]}},
    "broken_head": {
        "prompts": {"system": "/fail 500"},
        "chain": {"on_complete": [{"agent": "echo"}]},
    },
    "broken_link": followed_by("failing_link"),
    "tolerant_chain": followed_by("failing_link", on_error="continue"),
    "failing_link": {"prompts": {"system": "/fail 500"}},
    "looping": LOOPING,
    "looping_link": followed_by("looping"),
    "parroting_link": followed_by("parrot"),
    "parrot": {"prompts": {"system": "/say Max iterations reached"}},
    **{
        f"swarm_of_{worker}": asks(worker, orchestration={"pattern": "swarm"})
        for worker in ("echo", "looping", "parrot")
    },
    "failing": {"prompts": {"system": "/fail 429"}},
    "slow": {"orchestration": {"timeout_seconds": 0.2}},
    "guarded": {
        "guardrails": {
            "input": [{"type": "topic_filter", "action": "block", "blocked_topics": ["salaries"]}]
        }
    },
    "unbuildable": {"orchestration": {"pattern": "no-such-pattern"}},
    # Its prompt makes the model repeat the call on each turn, as memory would.
    "gated": GATED | {"prompts": {"system": ORDER}},
    "buyer": GATED,
    "manager": asks("buyer"),
    "redacted_buyer": GATED | output_rule(type="pii_detection"),
    "censored_buyer": GATED
    | output_rule(type="content_filter", action="block", forbidden_keywords=["pendiente"]),
    "caller": {"tools": [GATED["tools"][0] | {"confirm": []}]},
    "proposer": {
        "tools": [
            {
                "type": "api",
                "name": "shop",
                "connection": "erp",
                "auth": {"scheme": "bearer"},
                "operations": [
                    {
                        "name": "refund",
                        "description": "Refund an order",
                        "writes": True,
                        "mode": "propose",
                        "parameters": {"order": {"type": "integer", "description": "Its number"}},
                        "request": {"method": "POST", "path": "/refunds", "body": {"o": "{order}"}},
                    }
                ],
            }
        ]
    },
    # Its model outlasts the tests that message it, so the node never tries to answer on WhatsApp.
    "inbox": {
        "prompts": {"system": "/sleep 600"},
        "channels": [{"type": "whatsapp", "config": {"verify_token": "let-me-in"}}],
    },
    **{name: {} for name in ODD_NAMES},
}


def workflow(name, *steps):
    manifest = {"apiVersion": "astromesh/v1", "kind": "Workflow", "metadata": {"name": name}}
    return manifest | {"spec": {"steps": list(steps)}}


def pipeline(name):
    embeddings = {"provider": "ollama", "model": "any", "endpoint": "$MODEL_URL", "dimension": 32}
    return {
        "apiVersion": "astromesh/v1",
        "kind": "RAGPipeline",
        "metadata": {"name": name},
        "spec": {"embeddings": embeddings, "vector_store": {"backend": "faiss"}},
    }


SAY = {"name": "say", "agent": "echo", "input": "{{ trigger.query }}{{ trigger.extra }}"}
FILES = {
    "rag/docs.rag.yaml": pipeline("docs"),
    "workflows/plain.workflow.yaml": workflow("plain", SAY),
    "workflows/doomed.workflow.yaml": workflow("doomed", SAY | {"agent": "nobody"}),
    "workflows/reviewed.workflow.yaml": workflow(
        "reviewed", {"name": "gate", "approval": {"approver": "lead", "prompt": "Go?"}}, SAY
    ),
    "workflows/paid.workflow.yaml": workflow(
        "paid",
        {"name": "hold", "wait": {"resume_key": "payment"}},
        SAY | {"input": "{{ steps.hold.output.amount }}"},
    ),
}


def start_node(agents=AGENTS, *, version=CURRENT, erp=None, **env):
    erp = erp or dead_url()
    connections = {"connections": {"erp": {"base_url": erp, "api_key": "key-in-the-file"}}}
    files = FILES | {"connections.yaml": connections}
    return local_node(agents, files=files, env=env, python=node_python(version))
