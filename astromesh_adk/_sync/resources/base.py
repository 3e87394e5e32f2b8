# Generated from astromesh_adk/_async/resources/base.py by scripts/make_sync.py. Do not edit.
from typing import TypeVar

from astromesh_adk._sync.transport import send
from astromesh_adk._values.connection import Connection
from astromesh_node_api.types import Operation

T = TypeVar("T")


class Resource:
    def __init__(self, connection: Connection, timeout: float | None) -> None:
        self._connection = connection
        self._timeout = timeout

    def _send(self, operation: Operation[T]) -> T:
        return send(self._connection, operation, self._timeout)
