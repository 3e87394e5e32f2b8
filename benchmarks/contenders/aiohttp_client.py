"""The fastest async client that is commonly written by hand."""

import functools

import aiohttp

from benchmarks.contenders import shared


def run(url, name):
    target = f"{url}/v1/agents/{name}/run"

    @functools.cache
    def session():  # which has to be made on the loop
        return aiohttp.ClientSession(
            headers=shared.KEY_HEADERS,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(600),
            raise_for_status=True,
        )

    async def work():
        async with session().post(target, json=shared.body()) as response:
            return await response.json()

    return work


def burst(url, name):
    return shared.many(run(url, name), 1000, 1000)


def batch(url, name):
    return shared.many(run(url, name), 200, 16)
