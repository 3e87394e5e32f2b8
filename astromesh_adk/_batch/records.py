"""What a checkpoint stores about a job and its items.

This is a stored format, which docs/batches.md describes. A change to what goes into a digest
would send every item of every existing checkpoint again.
"""

import hashlib
import json
from typing import Any

import attrs
import msgspec

from astromesh_adk import exceptions
from astromesh_adk._agent.call import Call
from astromesh_adk._agent.definition import AgentTool, Definition, tools_of
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import Target
from astromesh_adk._batch.participants import participants
from astromesh_adk._batch.rules import Item, Outcome
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.json import ENCODE_ERRORS, simplify, to_plain
from astromesh_adk._core.results import RunResult
from astromesh_adk._http.secrets import hide_secrets
from astromesh_adk._run.output import read_output
from astromesh_adk._teams.team import Team
from astromesh_adk._tools.tool import Tool
from astromesh_adk.exceptions import ADKError, ConfigurationError, OutputError

_ERROR_FIELDS = ("status", "detail", "url", "retry_after")


def describe_job(call: Call) -> tuple[str, str, str]:
    """Returns the agent's name, where it runs, and a digest of what else decides its answers."""
    output_type = call.output_type
    output = output_type.__name__ if isinstance(output_type, type) else output_type is not None
    agents = [_describe_agent(agent, target) for agent, target in participants(call)]
    # Without their secrets, which a job may renew before it resumes.
    connections = [hide_secrets(call.connections)] if call.connections else []
    return call.agent.name, _place(call.target), _digest([output, agents, *connections])


def _describe_agent(agent: Definition, target: Target) -> list[Any]:
    if isinstance(agent, Team):
        return [agent.name, agent.pattern, [member.name for member in agent.members]]
    if not isinstance(target, LocalRuntime):
        return [agent.name, _place(target)]
    tools = [entry.question if isinstance(entry, AgentTool) else entry for entry in tools_of(agent)]
    names = sorted(tool.name for tool in tools if isinstance(tool, Tool))
    rules = agent.guardrails or {}
    code = [type(agent).__name__, getattr(agent.handle, "__name__", None)]
    return [agent.name, "local", agent.model, str(agent.system_prompt), names, rules, *code]


def _place(target: Target) -> str:
    if isinstance(target, Endpoint):
        return target.url
    return "local" if isinstance(target, LocalRuntime) else "fake"


def fingerprint(item: Item) -> str:
    """Returns a digest of all that the item asks. Raises `ConfigurationError` if it has none."""
    call = item.call
    # Only the content: the part around it is shaped by whatever providers expect at the time.
    attached = [
        part["image_url"]["url"] if "image_url" in part else part["file"]["file_data"]
        for part in call.attachments
    ]
    try:
        return _digest([item.id, call.query, item.session, call.context or {}, attached])
    except (TypeError, RecursionError) as error:
        raise ConfigurationError(
            f"With a checkpoint, the context must be JSON, so that a change can be seen: {error}"
        ) from None


def _digest(value: object) -> str:
    plain = msgspec.to_builtins(value, enc_hook=simplify, str_keys=True, order="deterministic")
    text = json.dumps(plain, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def dump_result(result: RunResult) -> str:
    try:
        fields = result.to_dict()
    except ConfigurationError:
        # A handler can put anything in a step, and the answer was paid for all the same.
        return json.dumps(attrs.asdict(result), default=_as_json, skipkeys=True)
    return msgspec.json.encode(fields).decode()


def _as_json(value: object) -> Any:
    try:
        return json.loads(json.dumps(to_plain(value)))
    except ENCODE_ERRORS:
        return f"<{type(value).__name__}>"


def dump_error(error: ADKError) -> str:
    kind = next(cls for cls in type(error).__mro__ if cls.__name__ in exceptions.__all__)
    message = str(error)
    if kind is ADKError and error.__cause__:
        # Nothing has masked the keys in the message of an exception that is not ours.
        message = f"The agent's own code raised {type(error.__cause__).__name__}"
    fields = {name: getattr(error, name) for name in _ERROR_FIELDS if hasattr(error, name)}
    return json.dumps({"type": kind.__name__, "message": message, **fields}, default=_as_json)


def load_outcome(result_json: str | None, error_json: str | None, call: Call) -> Outcome:
    """Returns what was dumped, with the output read as the call's `output_type`."""
    result = RunResult.from_dict(json.loads(result_json)) if result_json else None
    if result and not error_json:
        try:
            if call.output_type:
                result.output = read_output(result, call.output_type)
        except OutputError as error:
            return error.with_traceback(None)
        return result
    fields = json.loads(error_json or "")
    kind, message = getattr(exceptions, fields.pop("type")), fields.pop("message")
    if kind is OutputError and result:
        return OutputError(message, result, message.partition(": ")[2])
    failure: ADKError = kind(message)
    vars(failure).update(fields, result=result)
    return failure
