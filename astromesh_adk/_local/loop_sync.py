# Generated from loop_async.py by scripts/make_sync.py. Do not edit.
"""The local runtime: an agent's handler, and the loop between its model and its tools."""

import functools
from collections.abc import Callable

from astromesh_adk._agent.call import Call, default_origin, new_call
from astromesh_adk._agent.definition import Definition, has_handler
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import choose_target
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.tasks_threads import Returns
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._concurrency.user_code_threads import Bridge, call_user
from astromesh_adk._core.checks import require_text
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.results import RunResult, StreamEvent, run_step
from astromesh_adk._core.schemas import output_schema
from astromesh_adk._local import chat
from astromesh_adk._local.model_sync import ModelCaller
from astromesh_adk._local.recorder import RunRecorder
from astromesh_adk._local.rules import check_runs_locally
from astromesh_adk._local.tools_sync import ToolRunner
from astromesh_adk._tools.context import RunContext
from astromesh_adk.exceptions import ModelError


class LocalRun:
    """One run in this process: the handler first, then the loop if it leaves the answer open."""

    def __init__(
        self,
        runtime: LocalRuntime,
        call: Call,
        deadline: Deadline,
        sink: EventSink[StreamEvent] | None,
        execute: Callable[[Call], Returns[RunResult]],
        reader: Callable[[ThreadCall], None] | None = None,
    ) -> None:
        check_runs_locally(call.agent)
        self._runtime = runtime
        self._call = call
        self._agent = call.agent
        self._sink = sink
        self._execute = execute
        self._recorder = RunRecorder(call)
        self._model = ModelCaller(runtime, call, deadline, self._recorder)
        self._loop_answer: str | None = None
        self._deadline = deadline
        self._bridge = Bridge()
        # A blocking stream runs in the background, but its tools belong in its reader's thread.
        self._reader = sink.run_in_reader if sink else reader
        self._tools = ToolRunner(
            call.agent,
            recorder=self._recorder,
            sink=sink,
            hand_over=self._reader,
            ask_agent=self._ask,
            context=self._context,
        )

    def run(self) -> RunResult:
        call, agent = self._call, self._agent
        token = default_origin.set("agent")
        try:
            answer = self._run_handler() if has_handler(agent) else None
            if answer is None:
                answer = self._loop_answer
            if answer is None:
                answer = (self._run_loop()).answer
        finally:
            self._bridge.close()
            default_origin.reset(token)
        if answer != self._loop_answer:
            self._recorder.steps.append(run_step(result=answer))
            self._emit_text(answer)
        if agent.memory:
            self._runtime.memory.remember(agent.name, call.session_id, call.query, answer)
        return self._recorder.result(answer)

    def _run_handler(self) -> str | None:
        handler = functools.partial(self._agent.handle, self._context())
        # Apart from a stream's producer, so that a stuck handler cannot hold up the deadline.
        answer = call_user(handler, ThreadCall.start if self._sink else None)
        if isinstance(answer, RunResult):
            return answer.answer
        return None if answer is None else require_text(answer, "what a handler returns")

    def _context(self) -> RunContext:
        call = self._call
        wrap = self._bridge.wrap
        methods = wrap(self._run_loop), wrap(self._complete), wrap(self._tools.call)
        return RunContext(call.query, call.session_id, call.context or {}, call.origin, *methods)

    def _run_loop(self) -> RunResult:
        call, agent = self._call, self._agent
        schema = output_schema(call.output_type)
        history = self._runtime.memory.recall(agent.name, call.session_id) if agent.memory else []
        messages = chat.opening_messages(agent.system_prompt, history, call.query, schema)
        on_text = self._emit_text if self._sink else None
        for _ in range(agent.max_iterations):
            reply = self._model.ask(messages, self._tools.tools, schema, on_text)
            if not reply.calls:
                self._loop_answer = reply.text
                self._recorder.steps.append(run_step(result=reply.text))
                return self._recorder.result(reply.text)
            observations = self._tools.answer(reply)
            messages.append(reply.message())
            messages += map(chat.tool_message, reply.calls, observations)
        raise ModelError(
            f"The agent {agent.name!r} still wanted tools after max_iterations="
            f"{agent.max_iterations} replies",
            detail=self._recorder.steps,
        )

    def _complete(self, prompt: str) -> str:
        messages = chat.opening_messages(
            self._agent.system_prompt, [], require_text(prompt, "prompt")
        )
        return (self._model.ask(messages, [], None, None)).text

    def _ask(self, agent: Definition, query: str) -> str:
        target = choose_target(agent._bound, None, self._runtime)
        call = new_call(agent, query, target=target, options={"timeout": None, "origin": "agent"})
        if not isinstance(target, LocalRuntime):
            self._recorder.include(result := self._execute(call))
            return result.answer
        run = LocalRun(target, call, self._deadline, None, self._execute, self._reader)
        try:
            return (run.run()).answer
        finally:
            self._recorder.include(run._recorder.result(""))  # a failed run has cost money too

    def _emit_text(self, text: str) -> None:
        if text and self._sink:
            self._sink.emit(StreamEvent("token", text), len(text))
