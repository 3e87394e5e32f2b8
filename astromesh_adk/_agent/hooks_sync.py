# Generated from hooks_async.py by scripts/make_sync.py. Do not edit.
"""Calls a subclass's `system_prompt_fn`."""

import functools

from astromesh_adk._agent.contexts import HandOver
from astromesh_adk._agent.definition import Definition, hook_of
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.checks import require_text
from astromesh_adk._tools.context import RunContext


def system_prompt_of(agent: Definition, ctx: RunContext, hand_over: HandOver) -> str:
    if not hook_of(agent, "system_prompt_fn"):
        return agent.system_prompt
    prompt = call_user(functools.partial(agent.system_prompt_fn, ctx), hand_over)
    return require_text(prompt, "what system_prompt_fn returns")
