import astromesh_adk
from astromesh_adk import Agent, connect
from benchmarks.contenders import shared


def handle(url, name):
    connect(url, "key")
    return Agent(name)


def run(url, name):
    return shared.run(handle(url, name))


def run_sync(url, name):
    agent = handle(url, name)
    return lambda: agent.run_sync("hi")


def run_with_context(url, name):
    agent, context = handle(url, name), shared.large_context()
    return lambda: agent.run_sync("hi", context=context)


def burst(url, name):
    return shared.many(run(url, name), 1000, 1000)


def events(url, name):
    return shared.events(handle(url, name))


def events_sync(url, name):
    agent = handle(url, name)
    return lambda: sum(1 for _ in agent.stream_sync("hi"))


def stream(url, name):
    return shared.whole(events(url, name))


def stream_sync(url, name):
    agent = handle(url, name)
    return lambda: list(agent.stream_sync("hi"))


def follow_up(url, name):
    return shared.first_event(handle(url, name), "session")


def new_session(url, name):
    return shared.first_event(handle(url, name), None)


def batch(url, name):
    agent = handle(url, name)

    async def work():
        return sum(bool(result.answer) for result in await agent.run_many(["hi"] * 200))

    return work


def batch_sync(url, name):
    agent = handle(url, name)
    return lambda: sum(bool(result.answer) for result in agent.run_many_sync(["hi"] * 200))


def list_agents(url, name):
    return astromesh_adk.NodeClient(url, "key").agents.list


def local(url, name):
    return shared.run(shared.local_agent(astromesh_adk, url, name))


def local_deltas(url, name):
    return shared.events(shared.local_agent(astromesh_adk, url, name))


def local_sync(url, name):
    agent = shared.local_agent(astromesh_adk, url, name)
    return lambda: agent.run_sync("hi")


def local_plain(url, name):
    def add(a: int, b: int) -> int:
        """Adds"""
        return a + b

    like = shared.local_agent(astromesh_adk, url, name)
    options = {"system_prompt": like.system_prompt, "model_config": like.model_config}
    agent = astromesh_adk.Agent("a", like.model, tools=[add], **options)
    return lambda: agent.run_sync("hi")
