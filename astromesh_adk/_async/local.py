"""The local runtime: an agent's handler, and the loop between its model and its tools."""

import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any

from astromesh_adk._async.feed import Outlet
from astromesh_adk._async.model_calls import ModelCaller
from astromesh_adk._io.aio.concurrency import Returns, gather
from astromesh_adk._io.aio.user_code import Bridge, call_user
from astromesh_adk._io.errand import Errand
from astromesh_adk._protocol import chat
from astromesh_adk._protocol.ledger import Ledger
from astromesh_adk._protocol.local_rules import check_runs_locally, local_tools
from astromesh_adk._protocol.observations import observe, observe_failure, observed
from astromesh_adk._values.call import Call, default_origin, new_call
from astromesh_adk._values.checks import require_text
from astromesh_adk._values.context import RunContext
from astromesh_adk._values.deadline import Deadline
from astromesh_adk._values.definition import Definition, has_handler
from astromesh_adk._values.results import RunResult, StreamEvent, run_step, step_event
from astromesh_adk._values.runtime import LocalRuntime
from astromesh_adk._values.schemas import output_schema
from astromesh_adk._values.targets import choose_target
from astromesh_adk.exceptions import ConfigurationError, ModelError

logger = logging.getLogger("astromesh_adk")


class LocalRun:
    def __init__(
        self,
        runtime: LocalRuntime,
        call: Call,
        deadline: Deadline,
        outlet: Outlet[StreamEvent] | None,
        execute: Callable[[Call], Returns[RunResult]],
        reader: Callable[[Errand], None] | None = None,
    ) -> None:
        check_runs_locally(call.agent)
        self._runtime = runtime
        self._call = call
        self._agent = call.agent
        self._outlet = outlet
        self._execute = execute
        self._tools = local_tools(call.agent)
        self._ledger = Ledger(call)
        self._model = ModelCaller(runtime, call, deadline, self._ledger)
        self._loop_answer: str | None = None
        self._deadline = deadline
        self._bridge = Bridge()
        # A blocking stream runs in the background, but its tools belong in its reader's thread.
        self._reader = outlet.channel.post if outlet else reader

    async def run(self) -> RunResult:
        call, agent = self._call, self._agent
        token = default_origin.set("agent")
        try:
            answer = await self._run_handler() if has_handler(agent) else None
            if answer is None:
                answer = self._loop_answer
            if answer is None:
                answer = (await self._run_loop()).answer
        finally:
            self._bridge.close()
            default_origin.reset(token)
        if answer != self._loop_answer:
            self._ledger.steps.append(run_step(result=answer))
            self._emit_text(answer)
        if agent.memory:
            self._runtime.memory.remember(agent.name, call.session_id, call.query, answer)
        return self._ledger.result(answer)

    async def _run_handler(self) -> str | None:
        handler = functools.partial(self._agent.handle, self._context())
        # Apart from a stream's producer, so that a stuck handler cannot hold up the deadline.
        answer = await call_user(handler, Errand.start if self._outlet else None)
        if isinstance(answer, RunResult):
            return answer.answer
        return None if answer is None else require_text(answer, "what a handler returns")

    def _context(self) -> RunContext:
        call = self._call
        wrap = self._bridge.wrap
        methods = wrap(self._run_loop), wrap(self._complete), wrap(self._call_tool)
        return RunContext(call.query, call.session_id, call.context or {}, call.origin, *methods)

    async def _run_loop(self) -> RunResult:
        call, agent = self._call, self._agent
        schema = output_schema(call.output_type)
        history = self._runtime.memory.recall(agent.name, call.session_id) if agent.memory else []
        messages = chat.opening_messages(agent.system_prompt, history, call.query, schema)
        tools = [tool for tool, _ in self._tools.values()]
        on_text = self._emit_text if self._outlet else None
        for _ in range(agent.max_iterations):
            reply = await self._model.ask(messages, tools, schema, on_text)
            if not reply.calls:
                self._loop_answer = reply.text
                self._ledger.steps.append(run_step(result=reply.text))
                return self._ledger.result(reply.text)
            steps = [self._begin_step(c.name, c.arguments, reply.text, c.id) for c in reply.calls]
            await gather([functools.partial(self._attempt, step) for step in steps])
            messages.append(reply.message())
            for asked, step in zip(reply.calls, steps, strict=True):
                messages.append(chat.tool_message(asked, step["observation"]))
        raise ModelError(
            f"The agent {agent.name!r} still wanted tools after max_iterations="
            f"{agent.max_iterations} replies",
            detail=self._ledger.steps,
        )

    async def _complete(self, prompt: str) -> str:
        messages = chat.opening_messages(
            self._agent.system_prompt, [], require_text(prompt, "prompt")
        )
        return (await self._model.ask(messages, [], None, None)).text

    async def _call_tool(self, name: str, arguments: Mapping[str, Any]) -> Any:
        return await self._perform(self._begin_step(name, dict(arguments)))

    def _begin_step(
        self, name: str, arguments: Any, thought: str = "", call_id: str | None = None
    ) -> dict[str, Any]:
        step = run_step(thought=thought, action=name, action_input=arguments)
        self._ledger.steps.append(step)
        if self._outlet:
            self._outlet.emit(step_event(name, arguments, call_id))
        return step

    async def _attempt(self, step: dict[str, Any]) -> None:
        try:
            await self._perform(step)
        except Exception as error:
            # The model gets the error as the call's result, and may do better.
            level = logging.DEBUG if isinstance(error, ConfigurationError) else logging.WARNING
            logger.log(level, "The tool %r failed", step["action"], exc_info=level > logging.DEBUG)

    async def _perform(self, step: dict[str, Any]) -> Any:
        try:
            with self._ledger.span("tool.call", tool=step["action"]):
                value, step["observation"] = observe(
                    await self._invoke(step["action"], step["action_input"])
                )
        except Exception as error:
            step["observation"] = observe_failure(error)
            raise
        return value

    async def _invoke(self, name: str, arguments: Any) -> Any:
        if name not in self._tools:
            raise ConfigurationError(f"there is no tool {name!r}; there are {list(self._tools)}")
        tool, agent = self._tools[name]
        bound = tool._arguments.bind(arguments, self._context)
        if agent:
            return await self._ask(agent, bound())
        return await call_user(observed(bound), self._reader)

    async def _ask(self, agent: Definition, query: str) -> str:
        target = choose_target(agent._bound, None, self._runtime)
        call = new_call(agent, query, None, None, None, target, timeout=None, origin="agent")
        if not isinstance(target, LocalRuntime):
            self._ledger.include(result := await self._execute(call))
            return result.answer
        run = LocalRun(target, call, self._deadline, None, self._execute, self._reader)
        try:
            return (await run.run()).answer
        finally:
            self._ledger.include(run._ledger.result(""))  # a failed run has cost money too

    def _emit_text(self, text: str) -> None:
        if text and self._outlet:
            self._outlet.emit(StreamEvent("token", text), len(text))
