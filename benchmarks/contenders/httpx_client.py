"""What a careful engineer writes by hand: one shared client, with no cap on connections."""

from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.contenders import shared

SETTINGS = {
    "headers": shared.KEY_HEADERS,
    "limits": httpx.Limits(max_connections=None, max_keepalive_connections=None),
    "timeout": 600,
}


def run(url, name):
    client, target = httpx.AsyncClient(**SETTINGS), f"{url}/v1/agents/{name}/run"

    async def work():
        return (await client.post(target, json=shared.body())).raise_for_status().json()

    return work


def run_sync(url, name):
    client, target = httpx.Client(**SETTINGS), f"{url}/v1/agents/{name}/run"
    return lambda: client.post(target, json=shared.body()).raise_for_status().json()


def run_with_context(url, name):
    client, target = httpx.Client(**SETTINGS), f"{url}/v1/agents/{name}/run"
    context = shared.large_context()
    return lambda: client.post(target, json=shared.body(context=context)).raise_for_status().json()


def burst(url, name):
    return shared.many(run(url, name), 1000, 1000)


def batch(url, name):
    return shared.many(run(url, name), 200, 16)


def batch_sync(url, name):
    work, pool = run_sync(url, name), ThreadPoolExecutor(16)
    return lambda: len(list(pool.map(lambda _: work(), range(200))))


def list_agents(url, name):
    client = httpx.Client(**SETTINGS)
    return lambda: client.get(f"{url}/v1/agents").raise_for_status().json()
