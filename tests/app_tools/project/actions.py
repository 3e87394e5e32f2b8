"""What the test projects' one view does."""

import os

from astromesh_adk import Agent, RunResult


def clerk(*tools):
    config = {"endpoint": os.environ["MODEL_URL"]}
    return Agent(os.environ["AGENT"], "vllm/scripted", tools=tools, model_config=config)


def act(agent, request):
    match request:
        case {"deploy": _}:
            agent.deploy_sync()
            return {}
        case {"confirm": result}:
            return agent.confirm_sync(RunResult.from_dict(result)).to_dict()
        case {"stream": query, "tenant": tenant}:
            stream = agent.stream_sync(query, context={"tenant": tenant})
            return {"events": [[event.type, event.step] for event in stream]}
        case {"run": query, "tenant": tenant}:
            return agent.run_sync(query, context={"tenant": tenant}).to_dict()
