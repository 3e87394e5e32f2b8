# Generated from hooks_async.py by scripts/make_sync.py. Do not edit.
"""Calls the hooks of an `Agent` subclass, wherever the agent runs."""

import functools

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.contexts import HandOver, context_of
from astromesh_adk._agent.definition import Definition, hook_of, python_tools
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.checks import require_text
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.tool import is_withheld
from astromesh_adk.exceptions import ADKError, ConfigurationError


def before_run(call: Call, hand_over: HandOver) -> None:
    agent = call.agent
    if isinstance(call.target, Endpoint) and hook_of(agent, "system_prompt_fn"):
        raise ConfigurationError(
            f"The agent {agent.name!r} defines system_prompt_fn, but a node uses the prompt that "
            "was deployed. Run it locally, or deploy(templated=True) a prompt with {{ variables }} "
            "and pass them as context=."
        )
    if hook_of(agent, "on_before_run"):
        with within(Deadline(call.timeout, None)):
            call_user(functools.partial(agent.on_before_run, context_of(call)), hand_over)


def after_run(call: Call, result: RunResult, hand_over: HandOver) -> None:
    agent = call.agent
    on_tool_call = None if isinstance(call.target, LocalRuntime) else hook_of(agent, "on_tool_call")
    if not (on_tool_call or hook_of(agent, "on_after_run")):
        return
    ctx = context_of(call)
    # The hook has heard of a Python tool's call already, in the process that ran the tool.
    on_node = isinstance(call.target, Endpoint)
    told = {name for name, tool in python_tools(agent).items() if on_node or is_withheld(tool)}
    try:
        with within(Deadline(call.timeout, None)):
            for step in result.steps:
                if on_tool_call and (name := step.get("action")) and name not in told:
                    hook = functools.partial(on_tool_call, ctx, name, step.get("action_input"))
                    call_user(hook, hand_over)
            if hook_of(agent, "on_after_run"):
                call_user(functools.partial(agent.on_after_run, ctx, result), hand_over)
    except ADKError as error:
        error.result = result
        raise


def system_prompt_of(agent: Definition, ctx: RunContext, hand_over: HandOver) -> str:
    if not hook_of(agent, "system_prompt_fn"):
        return agent.system_prompt
    prompt = call_user(functools.partial(agent.system_prompt_fn, ctx), hand_over)
    return require_text(prompt, "what system_prompt_fn returns")
