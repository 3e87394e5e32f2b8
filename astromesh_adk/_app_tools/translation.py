"""Restates what a node reports of the app's tools, so that it reads like a local run."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import msgspec

from astromesh_adk._agent.definition import Definition, python_tools
from astromesh_adk._app_tools import names
from astromesh_adk._app_tools.tree import served_tools
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import RunResult, StreamEvent
from astromesh_adk._core.traces import all_steps
from astromesh_adk._tools.observations import BadCall


class _Envelope(msgspec.Struct):
    """What a node wraps around the reply of any tool that it calls over HTTP."""

    success: bool
    data: Any
    metadata: dict[str, Any]
    error: str | None


class Translator:
    """Translates for one run of `agent`. `owners` is the value of `tool_owners` for it."""

    def __init__(self, agent: Definition, owners: Mapping[str, Definition]) -> None:
        self._agent = agent
        self._owners = owners
        self._open_calls: dict[str | None, str | None] = {}

    def event(self, event: StreamEvent) -> StreamEvent:
        if not (step := event.step):
            return event
        if event.type == "step":
            name, arguments = _python_call(self._agent, step["name"], step["arguments"])
            self._open_calls[step["id"]] = name
            changes = {"name": name, "arguments": arguments}
        else:
            name = self._open_calls.pop(step["id"], None)
            changes = {"name": name, "output": _unwrapped(step["output"])}
        return attrs.evolve(event, step=step | changes) if name else event

    def restate(self, result: RunResult) -> list[str]:
        """Changes the result in place. It drops the proposals that are not valid, and says why."""
        for agent_name, step in all_steps(result.steps, result.trace):
            if not (agent := self._owners.get(agent_name or self._agent.name)):
                continue
            name, arguments = _python_call(agent, step.get("action"), step.get("action_input"))
            if name:
                observation = _unwrapped(step.get("observation"))
                step.update(action=name, action_input=arguments, observation=observation)
        proposals, refusals = [], []
        for entry in result.metadata["propuestas"]:
            try:
                proposals.append(self._proposal(entry))
            except BadCall as error:
                refusals.append(str(error))
        result.metadata["propuestas"] = proposals
        return refusals

    def failed_calls(self, result: RunResult) -> dict[str, str]:
        """Returns the node's reason for each tool whose last call never reached it."""
        failures: dict[str, str] = {}
        for agent_name, step in all_steps(result.steps, result.trace):
            agent = self._owners.get(agent_name or self._agent.name)
            if agent and (envelope := _envelope(step.get("observation"))):
                name, _ = _python_call(agent, step.get("action"), step.get("action_input"))
                if name in served_tools(agent) and name:
                    failures.pop(name, None)
                    status = envelope.metadata.get("status_code")
                    if status not in (names.ANSWERED, 413):  # a 413 is the model's own mistake
                        failures[name] = envelope.error or f"HTTP {status} from another view"
        return failures

    def _proposal(self, entry: dict[str, Any]) -> dict[str, Any]:
        owner = self._owners.get(entry.get("via") or self._agent.name)
        if owner is None or (entry.get("tipo"), entry.get("destino")) != ("api", names.API_NAME):
            return entry
        if (name := _operations(owner).get(entry.get("operacion", ""))) is None:
            return entry
        arguments = python_tools(owner)[name]._arguments.check(entry.get("argumentos"))
        renamed = {"tool": name, "tipo": "adk", "destino": owner.name, "operacion": name}
        return entry | renamed | {"argumentos": arguments}


def not_yet_shown(replayed: list[StreamEvent], shown: list[StreamEvent]) -> Iterator[StreamEvent]:
    """Yields the events of a finished run, less the calls that its stream has had live."""
    calls = {at: e.step for at, e in enumerate(replayed) if e.step and e.type == "step"}
    repeated = set()
    for live in (event.step for event in shown if event.step and event.type == "step"):
        # A node adds defaults to the arguments and drops unknown ones, so they may differ.
        namesakes = [at for at, call in calls.items() if call["name"] == live["name"]]
        equal = [at for at in namesakes if calls[at]["arguments"] == live["arguments"]]
        for at in (equal or namesakes)[:1]:
            repeated.add(at)
            del calls[at]
    for at, event in enumerate(replayed):
        if at not in repeated and not (event.type == "tool_result" and at - 1 in repeated):
            yield event


def _python_call(agent: Definition, function: Any, arguments: Any) -> tuple[str | None, Any]:
    """Returns the tool's name and its arguments. The name is None for a tool of the node's."""
    if function == names.PRIVATE_FUNCTION and isinstance(arguments, dict):
        name, body = str(arguments.get("path")).strip("/"), arguments.get("body")
        return name if name in served_tools(agent) else None, {} if body is None else body
    prefix, _, operation = str(function).partition("_")
    return _operations(agent).get(operation) if prefix == names.API_NAME else None, arguments


def _operations(agent: Definition) -> dict[str, str]:
    return {names.operation_name(name): name for name in python_tools(agent)}


def _envelope(observation: Any) -> _Envelope | None:
    try:
        return msgspec.json.decode(observation or "", type=_Envelope)
    except DECODE_ERRORS:
        return None


def _unwrapped(observation: Any) -> Any:
    if (envelope := _envelope(observation)) is None:
        return observation
    value = envelope.data if envelope.success else {"error": envelope.error}
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
