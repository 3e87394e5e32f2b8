import penguiflow

from benchmarks.contenders import shared

ws_json, sse_meta, sse_plain, flow = shared.chunk_cases(
    penguiflow, lambda func: penguiflow.Node(func, policy=penguiflow.NodePolicy(validate="none"))
)
flow_sync = flow  # it has no blocking form
