"""The fastest blocking client that is commonly written by hand."""

import urllib3

from benchmarks.contenders import shared


def run_sync(url, name):
    pool = urllib3.PoolManager(headers=shared.KEY_HEADERS, timeout=600, retries=False)
    target = f"{url}/v1/agents/{name}/run"

    def work():
        response = pool.request("POST", target, json=shared.body())
        assert response.status == 200
        return response.json()

    return work
