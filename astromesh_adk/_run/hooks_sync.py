# Generated from hooks_async.py by scripts/make_sync.py. Do not edit.
"""Calls the hooks of an `Agent` subclass that come before and after a run, wherever it runs."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from astromesh_adk._agent.call import Call
from astromesh_adk._agent.contexts import HandOver, context_of
from astromesh_adk._agent.definition import Definition, hook_of, python_tools
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._app_tools.tree import agents_under
from astromesh_adk._concurrency.tasks_threads import within
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core import traces
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.traces import Step, Trace
from astromesh_adk._remote import gate
from astromesh_adk._tools.tool import is_withheld
from astromesh_adk.exceptions import ADKError, ConfigurationError


def before_run(call: Call, deadline: Deadline, hand_over: HandOver) -> None:
    agent = call.agent
    if isinstance(call.target, Endpoint) and hook_of(agent, "system_prompt_fn"):
        raise ConfigurationError(
            f"The agent {agent.name!r} defines system_prompt_fn, but a node uses the prompt that "
            "was deployed. Run it locally, or deploy(templated=True) a prompt with {{ variables }} "
            "and pass them as context=."
        )
    if hook := hook_of(agent, "on_before_run"):
        with within(deadline):
            call_user(functools.partial(hook, context_of(call)), hand_over)


def after_run(call: Call, result: RunResult, deadline: Deadline, hand_over: HandOver) -> None:
    hooks = [] if isinstance(call.target, LocalRuntime) else list(_tool_call_hooks(call, result))
    if hook := hook_of(call.agent, "on_after_run"):
        hooks.append(functools.partial(hook, context_of(call), result))
    if not hooks:
        return
    try:
        with within(deadline):
            for hook in hooks:
                call_user(hook, hand_over)
    except ADKError as error:
        error.result = result
        raise


def _tool_call_hooks(call: Call, result: RunResult) -> Iterator[Callable[[], Any]]:
    """Yields a call of `on_tool_call` for each tool that a node or a fake ran by itself."""
    runs: list[tuple[Definition, list[Step], Trace | None]] = []
    if result.metadata.get("remote") and (below := traces.sub_traces(result.trace)):
        known = {agent.name: agent for agent in agents_under([call.agent])}
        runs += [(known[t["agent"]], traces.steps_in(t), t) for t in below if t["agent"] in known]
    for agent, steps, trace in (*runs, (call.agent, result.steps, result.trace)):
        if not (hook := hook_of(agent, "on_tool_call")):
            continue
        ctx = context_of(call)
        if agent is not call.agent:
            ctx = attrs.evolve(ctx, agent_name=agent.name, origin="agent")
        # The hook hears of a Python tool's call in the process that runs the tool.
        on_node = isinstance(call.target, Endpoint)
        told = {name for name, tool in python_tools(agent).items() if on_node or is_withheld(tool)}
        for step in filter(None, gate.steps_that_ran(steps, trace)):
            if (name := step.get("action")) and name not in told:
                yield functools.partial(hook, ctx, name, step.get("action_input"))
