"""A tool's parameters: their schema, and the check of what a model sends for them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import msgspec

from astromesh_adk._core import readers
from astromesh_adk._core.hints import HINT_ERRORS
from astromesh_adk._core.json import DECODE_ERRORS, encode
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.observations import BadCall
from astromesh_adk._tools.ready_schemas import shape_of_schema
from astromesh_adk._tools.signatures import Signature
from astromesh_adk.exceptions import ConfigurationError

Bind = Callable[[dict[str, Any], RunContext], Callable[[], Any]]


class Arguments:
    """Each method takes a mapping, or JSON as text or bytes, and raises `BadCall` if it is bad."""

    def __init__(self, tool_name: str, shape: readers.Shape, bind: Bind) -> None:
        self.schema = shape.schema
        self._tool_name = tool_name
        self._read = shape.read
        self.bind = bind  # from what `read` returns to the call, ready to make

    @classmethod
    def of_function(cls, tool_name: str, function: Callable[..., Any], doc: str) -> "Arguments":
        try:
            signature = Signature(function, doc)
        except HINT_ERRORS as error:
            raise _unusable(tool_name, error) from None
        return cls(tool_name, signature.shape, signature.bind)

    @classmethod
    def of_schema(cls, tool_name: str, schema: Any, execute: Callable[..., Any]) -> "Arguments":
        """For a `Tool` subclass, whose `execute` takes the arguments as one dict."""
        try:
            shape = shape_of_schema(msgspec.json.decode(encode(schema, "its schema")))
        except (AttributeError, LookupError, ValueError, *HINT_ERRORS) as error:
            raise _unusable(tool_name, error) from None
        takes_context = len(inspect.signature(execute).parameters) > 1

        def bind(values: dict[str, Any], ctx: RunContext) -> Callable[[], Any]:
            return functools.partial(execute, values, *([ctx] if takes_context else []))

        return cls(tool_name, shape, bind)

    def read(self, arguments: Any) -> dict[str, Any]:
        """Returns the arguments as the types that the tool declares."""
        return self._checked(arguments)[1]

    def check(self, arguments: Any) -> dict[str, Any]:
        """Returns the arguments as plain JSON, which means the same after it has been stored."""
        given = readers.plain(self._checked(arguments)[0], readers.float_or_text)
        return cast("dict[str, Any]", msgspec.json.decode(encode(given, "arguments")))

    def _checked(self, given: Any) -> tuple[Any, dict[str, Any]]:
        try:
            while isinstance(given, str | bytes):  # a model may encode its JSON twice
                given = readers.parse(given.strip() or "{}")
            given = {} if given is None else given
            return given, self._read(given, readers.Leniency.RESPELL)
        except DECODE_ERRORS as error:
            raise BadCall(f"bad arguments for the tool {self._tool_name!r}: {error}") from None


def _unusable(tool_name: str, error: Exception) -> ConfigurationError:
    return ConfigurationError(f"The tool {tool_name!r} has no usable JSON Schema: {error}")
