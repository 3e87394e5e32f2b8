"""The two modes offer the same things, and every public name is documented."""

import importlib
import inspect
import re
import typing

import pytest

import astromesh_adk
from astromesh_adk import Agent, streaming, sync

CLIENTS = astromesh_adk.AsyncNodeClient("http://node"), astromesh_adk.NodeClient("http://node")
NAMESPACES = [name for name in vars(CLIENTS[0]) if not name.startswith("_")]
TWINS = {
    "client": tuple(map(type, CLIENTS)),
    "stream": (astromesh_adk.AsyncRunStream, astromesh_adk.RunStream),
    **{name: tuple(type(getattr(client, name)) for client in CLIENTS) for name in NAMESPACES},
    **{
        name: (getattr(streaming, name), getattr(sync, name))
        for name in streaming.__all__
        if not typing.get_origin(getattr(sync, name))
    },
    **{
        name: (getattr(Agent, name.removesuffix("_sync")), getattr(Agent, name))
        for name in dir(Agent)
        if name.endswith("_sync")
    },
}


def methods(cls):
    found = inspect.getmembers(cls, inspect.isfunction)
    return {re.sub("^aclose", "close", name): f for name, f in found if not name.startswith("_")}


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def signatures(thing):
    inner = methods(thing) if inspect.isclass(thing) else {}
    return parameters(thing), {name: parameters(method) for name, method in inner.items()}


@pytest.mark.parametrize("name", TWINS)
def test_twins_have_the_same_signatures(name):
    awaited, blocking = TWINS[name]
    assert signatures(awaited) == signatures(blocking)


def test_every_async_method_of_an_agent_has_a_twin():
    does_no_io = {"as_tool", "bind", "handle", "to_manifest"}
    hooks = {"on_after_run", "on_before_run", "on_tool_call", "system_prompt_fn"}
    names = {name for name in methods(Agent) if not name.endswith("_sync")} - does_no_io - hooks
    assert {f"{name}_sync" for name in names} <= methods(Agent).keys()


def test_what_does_no_io_is_one_object():
    assert sync.format_sse_event is streaming.format_sse_event
    assert sync.chunk_to_ws_json is streaming.chunk_to_ws_json
    assert (sync.connect, sync.remote) == (astromesh_adk.connect, astromesh_adk.remote)


@pytest.mark.parametrize(
    "module",
    ["", ".streaming", ".sync", ".exceptions", ".testing", ".contrib.django", ".contrib.asgi"],
)
def test_every_public_class_and_function_has_a_docstring(module):
    module = importlib.import_module(f"astromesh_adk{module}")
    for name in module.__all__:
        thing = getattr(module, name)
        if inspect.isclass(thing) or inspect.isfunction(thing):
            assert thing.__doc__, name
