"""What is measured."""

from typing import NamedTuple


class Row(NamedTuple):
    title: str
    case: str
    peers: tuple[str, ...] = ()
    agent: str = "short"
    metrics: tuple[str, ...] = ("cpu",)
    floors: tuple[str, ...] = ()
    server: str = "plain"
    ours: str = "ours"


UPSTREAM, HTTPX, BOTH = ("upstream",), ("httpx_client",), ("upstream", "httpx_client")
AIOHTTP, URLLIB3 = ("aiohttp_client",), ("urllib3_client",)
FRAMEWORKS = ("openai_agents", "pydantic_agents")
DISTANT = {"agent": "slow", "metrics": ("first",), "floors": ("round_trip",), "server": "distant"}
WALL = ("wall",)
CHUNKS = {"peers": ("penguiflow",), "ours": "ours_chunks"}

# Cases that are whole processes. {url} is the canned server.
DEFINE = (
    "import astromesh_adk as a; x = a.agent(name='short', model='openai/m')(lambda ctx: None); "
)
POST = "httpx.post('{url}/v1/agents/short/run', json=dict(query='hi')).json()"
# This one prints its own time, which leaves out Python's start and exit.
IMPORT = f"from time import perf_counter as now; start = now(); {DEFINE}print(now() - start)"
COMMANDS = {
    "import": {"ours": ["python", "-c", IMPORT], "upstream": ["python", "-c", IMPORT]},
    "define": {"ours": ["python", "-c", DEFINE], "upstream": ["python", "-c", DEFINE]},
    "script": {
        "ours": ["python", "-c", DEFINE + "a.connect('{url}', 'k'); x.run_sync('hi')"],
        "upstream": [
            "python",
            "-c",
            DEFINE + "import asyncio; a.connect('{url}', 'k'); asyncio.run(x.run('hi'))",
        ],
        "httpx_client": ["python", "-c", f"import httpx; {POST}"],
    },
    "cli_help": {"ours": ["astromesh-adk", "--help"], "upstream": ["astromesh-adk", "--help"]},
    "cli_run": {"ours": ["astromesh-adk", "run", "short", "hi", "--url={url}"]},
}

COMMANDS["script"]["ours_rich"] = COMMANDS["script"]["ours"]

CALLS_AND_STREAMS = [
    Row("`run`", "run", BOTH + AIOHTTP, floors=("transport", "raw_socket")),
    Row("`run_sync`", "run_sync", BOTH + URLLIB3, floors=("transport_sync", "raw_socket")),
    Row(
        "A stream's first event, 80 ms away, TLS: a follow-up turn",
        "follow_up",
        UPSTREAM,
        **DISTANT,
    ),
    Row("The same, in a new session", "new_session", UPSTREAM, **DISTANT),
    Row(
        "1,000 runs of 0.2 s at once",
        "burst",
        BOTH + AIOHTTP,
        "slow",
        ("total", "cpu", "peak"),
        ("burst",),
    ),
    Row("A script: start, one run, exit", "script", BOTH, metrics=WALL),
    Row(
        "The same, with click and rich installed",
        "script",
        UPSTREAM,
        metrics=WALL,
        ours="ours_rich",
    ),
    Row("A script: start, define an agent, exit", "define", UPSTREAM, metrics=WALL),
    Row("The import and the definition alone", "import", UPSTREAM, metrics=WALL),
    Row(
        "A short stream over TLS",
        "stream",
        UPSTREAM,
        metrics=WALL,
        server="tls",
        floors=("tls_handshake",),
    ),
    Row("The same, blocking", "stream_sync", UPSTREAM, metrics=WALL, server="tls"),
    Row("An event of 20,000", "events", UPSTREAM, "tokens-20000", floors=("bare_websockets",)),
    Row("The same, blocking", "events_sync", UPSTREAM, "tokens-20000"),
    Row("`chunk_to_ws_json`", "ws_json", **CHUNKS),
    Row("`format_sse_event` with meta", "sse_meta", **CHUNKS),
    Row("`format_sse_event` without meta", "sse_plain", **CHUNKS),
    Row("A chunk through a flow", "flow", **CHUNKS),
    Row("The same, blocking", "flow_sync", **CHUNKS),
    Row("`run_sync` on the real node", "run_sync", BOTH, "echo", WALL, server="node"),
]
REST_OF_THE_API = [
    Row(
        "1,000 runs of 0.2 s at once, over TLS",
        "burst",
        (),
        "slow",
        ("total", "peak"),
        floors=("burst",),
        server="tls",
    ),
    Row("`run_many`, each item", "batch", BOTH + AIOHTTP),
    Row("`run_many_sync`, each item", "batch_sync", HTTPX),
    Row("`NodeClient.agents.list`", "list_agents", HTTPX),
    Row("A local run with one tool call", "local", UPSTREAM + FRAMEWORKS),
    Row("The same, blocking", "local_sync", UPSTREAM),
    Row("The same, blocking, with no handler and a `def` tool", "local_plain"),
    Row("A local stream's delta, of 500", "local_deltas", FRAMEWORKS, "tokens-500"),
    Row("`astromesh-adk --help`", "cli_help", UPSTREAM, metrics=WALL),
    Row("`astromesh-adk run`", "cli_run", metrics=WALL),
]
LARGE = [
    Row("`run_sync`, a context of 850 kB", "run_with_context", HTTPX),
    *(
        Row(f"`run_sync`, {title}", "run_sync", BOTH, agent, floors=("raw_socket",))
        for title, agent in {
            "2 MB": "ascii-2000000",
            "20 MB": "ascii-20000000",
            "2 MB not ASCII": "unicode-2000000",
            "1,000 spans": "spans-1000",
            "10,000 spans": "spans-10000",
        }.items()
    ),
    Row("`run`, 20 MB", "run", BOTH, "ascii-20000000", floors=("raw_socket",)),
    # Upstream cannot stream more than 1 MiB in a frame.
    Row("`stream`, 2 MB", "stream", agent="ascii-2000000"),
    Row("`stream`, 20 MB", "stream", agent="ascii-20000000"),
    Row("`stream_sync`, 2 MB", "stream_sync", agent="ascii-2000000"),
    Row("`stream_sync`, 20 MB", "stream_sync", agent="ascii-20000000"),
    Row("An event of 200,000", "events", UPSTREAM, "tokens-200000"),
    Row("A local stream's delta, of 20,000", "local_deltas", agent="tokens-20000"),
    *(
        Row(
            f"An event of {count:,} to a browser: {title}",
            case,
            (),
            f"tokens-{count}",
            ours="ours_web",
        )
        for title, case in {
            "Django, WSGI": "django_wsgi",
            "Django, ASGI": "django_asgi",
            "Starlette": "starlette",
        }.items()
        for count in (2000, 20000)
    ),
]
TABLES = {
    "Calls and streams": CALLS_AND_STREAMS,
    "The rest of the API": REST_OF_THE_API,
    "Large answers and long streams": LARGE,
}
