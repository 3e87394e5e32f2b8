from astromesh_adk import streaming, sync
from benchmarks.contenders import shared

ws_json, sse_meta, sse_plain, flow = shared.chunk_cases(streaming, streaming.Node)


def flow_sync(url, name):
    node = sync.Node(lambda message, ctx: sync.emit_stream_events(shared.WORDS, ctx, message))

    def work():
        with sync.create(node.to()) as running:
            message = sync.Message(payload="", headers=sync.Headers(tenant="t"))
            return sum(1 for _ in sync.stream_flow(running, message))

    return work
