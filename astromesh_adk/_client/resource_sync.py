# Generated from resource_async.py by scripts/make_sync.py. Do not edit.
from typing import TypeVar

from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._http.transport_sync import send
from astromesh_node_api.types import Operation

T = TypeVar("T")


class Resource:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._timeout = timeout

    def _send(self, operation: Operation[T]) -> T:
        return send(self._endpoint, operation, self._timeout)
