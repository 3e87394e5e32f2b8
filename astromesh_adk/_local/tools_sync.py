# Generated from tools_async.py by scripts/make_sync.py. Do not edit.
"""Runs the tool calls of a local run, and records each one as a step."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any

from astromesh_adk._agent.definition import Definition
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.tasks_threads import Returns, gather
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._concurrency.user_code_threads import call_user
from astromesh_adk._core.results import StreamEvent, run_step, step_event
from astromesh_adk._local.chat import Reply
from astromesh_adk._local.recorder import RunRecorder
from astromesh_adk._local.rules import local_tools
from astromesh_adk._tools.context import RunContext
from astromesh_adk._tools.observations import observe, observe_failure, observed
from astromesh_adk.exceptions import ConfigurationError

logger = logging.getLogger("astromesh_adk")


class ToolRunner:
    """Calls an agent's tools.

    Args:
        hand_over: Gives a `def` tool to the thread that should run it.
        ask_agent: Runs a sub-agent on a query, and returns its answer.
        context: Makes the `RunContext` for a tool that takes one.
    """

    def __init__(
        self,
        agent: Definition,
        *,
        recorder: RunRecorder,
        sink: EventSink[StreamEvent] | None,
        hand_over: Callable[[ThreadCall], None] | None,
        ask_agent: Callable[[Definition, str], Returns[str]],
        context: Callable[[], RunContext],
    ) -> None:
        self._by_name = local_tools(agent)
        self.tools = [tool for tool, _ in self._by_name.values()]
        self._recorder = recorder
        self._sink = sink
        self._hand_over = hand_over
        self._ask_agent = ask_agent
        self._context = context

    def answer(self, reply: Reply) -> list[str]:
        """Makes the calls of a model's reply, and returns what the model is told of each."""
        steps = [self._begin_step(c.name, c.arguments, reply.text, c.id) for c in reply.calls]
        gather([functools.partial(self._attempt, step) for step in steps])
        return [step["observation"] for step in steps]

    def call(self, name: str, arguments: Mapping[str, Any]) -> Any:
        """Makes one call for a handler, and returns the tool's value."""
        return self._perform(self._begin_step(name, dict(arguments)))

    def _begin_step(
        self, name: str, arguments: Any, thought: str = "", call_id: str | None = None
    ) -> dict[str, Any]:
        step = run_step(thought=thought, action=name, action_input=arguments)
        self._recorder.steps.append(step)
        if self._sink:
            self._sink.emit(step_event(name, arguments, call_id))
        return step

    def _attempt(self, step: dict[str, Any]) -> None:
        try:
            self._perform(step)
        except Exception as error:
            # The model gets the error as the call's result, and may do better.
            level = logging.DEBUG if isinstance(error, ConfigurationError) else logging.WARNING
            logger.log(level, "The tool %r failed", step["action"], exc_info=level > logging.DEBUG)

    def _perform(self, step: dict[str, Any]) -> Any:
        try:
            with self._recorder.span("tool.call", tool=step["action"]):
                value, step["observation"] = observe(
                    self._invoke(step["action"], step["action_input"])
                )
        except Exception as error:
            step["observation"] = observe_failure(error)
            raise
        return value

    def _invoke(self, name: str, arguments: Any) -> Any:
        if name not in self._by_name:
            raise ConfigurationError(f"there is no tool {name!r}; there are {list(self._by_name)}")
        tool, agent = self._by_name[name]
        bound = tool._arguments.bind(arguments, self._context)
        if agent:
            return self._ask_agent(agent, bound())
        return call_user(observed(bound), self._hand_over)
