# Generated from loop_async.py by scripts/make_sync.py. Do not edit.
"""The local runtime: an agent's handler, and the loop between its model and its tools."""

import functools
from collections.abc import Callable

import attrs

from astromesh_adk._agent.call import Call, default_origin, new_call
from astromesh_adk._agent.contexts import context_of, reader_of
from astromesh_adk._agent.definition import AgentTool, has_own_tools, hook_of
from astromesh_adk._agent.runtime import LocalRuntime
from astromesh_adk._agent.targets import choose_target
from astromesh_adk._app_tools.tree import outer_request
from astromesh_adk._concurrency.background_sync import EventSink
from astromesh_adk._concurrency.tasks_threads import Returns
from astromesh_adk._concurrency.thread_call import ThreadCall
from astromesh_adk._concurrency.user_code_threads import Bridge, call_user
from astromesh_adk._core.checks import require_text
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.endpoint import Endpoint
from astromesh_adk._core.partial import partial_run
from astromesh_adk._core.results import RunResult, StreamEvent, run_step
from astromesh_adk._core.schemas import output_schema
from astromesh_adk._guardrails.filters import Blocked
from astromesh_adk._guardrails.guard import RunGuard
from astromesh_adk._local import chat
from astromesh_adk._local.model_sync import ModelCaller
from astromesh_adk._local.recorder import RunRecorder
from astromesh_adk._local.reply import Reply
from astromesh_adk._local.rules import check_runs_locally
from astromesh_adk._local.tools_sync import ToolRunner
from astromesh_adk._observer.observer_sync import Observer
from astromesh_adk._tools.context import RunContext
from astromesh_adk.exceptions import ADKError, ModelError


class LocalRun:
    """One run in this process: the handler first, then the loop if it leaves the answer open."""

    def __init__(
        self,
        runtime: LocalRuntime,
        call: Call,
        deadline: Deadline,
        sink: EventSink[StreamEvent] | None,
        execute: Callable[[Call], Returns[RunResult]],
        observer: Observer,
    ) -> None:
        check_runs_locally(call)
        self._runtime = runtime
        self._call = call
        self._agent = call.agent
        self._sink = sink
        self._execute = execute
        self._recorder = RunRecorder(call)
        self._guard = RunGuard(call, self._recorder)
        self._model = ModelCaller(runtime, call, deadline, self._recorder, observer)
        self._loop_answer: str | None = None
        self._last_reply: Reply | None = None
        self._streamed: str | None = None
        self._deadline = deadline
        self._bridge = Bridge()
        self._reader = reader_of(call, sink.run_in_reader if sink else None)
        self._tools = ToolRunner(
            call,
            recorder=self._recorder,
            observer=observer,
            guard=self._guard,
            sink=sink,
            hand_over=self._reader,
            ask_agent=self._ask,
            context=lambda: self._tool_ctx,
        )
        methods = {
            "run_default": self._bridge.wrap(self._run_loop),
            "complete": self._bridge.wrap(self._complete),
            "call_tool": self._bridge.wrap(self._tools.call),
        }
        self._ctx: RunContext = attrs.evolve(
            context_of(call), query=self._guard.query, methods=methods
        )
        query, session_id = outer_request(call)
        self._tool_ctx: RunContext = attrs.evolve(self._ctx, query=query, session_id=session_id)
        observer.so_far = lambda: self._result("")  # a timeout is raised outside `run`

    def run(self) -> RunResult:
        call, agent = self._call, self._agent
        origin = default_origin.set("agent")
        try:
            answer = "" if self._guard.block else self._run_handler()
            if answer is None:
                answer = self._loop_answer
            if answer is None:
                answer = (self._run_loop(stream=True)).answer
        except Blocked:
            answer = ""
        except ADKError as error:
            self._guard.attach(error, self._result(""))
            raise
        finally:
            self._bridge.close()
            default_origin.reset(origin)
        if answer != self._loop_answer:
            self._recorder.steps.append(run_step(result=answer))
        written, answer = answer, self._guard.final_answer(answer)
        self._recorder.move_block(written, answer)
        if written != self._streamed and not self._guard.block:
            self._emit_text(answer)
        if agent.memory and not self._guard.refused_query:
            # The model's own message carries whatever state its provider wants back.
            reply = self._last_reply
            said = reply.message() if reply and reply.text == answer else answer
            self._runtime.memory.remember(agent, call.session_id, self._guard.content, said)
        return self._result(answer)

    def _run_handler(self) -> str | None:
        if not hook_of(self._agent, "handle"):
            return None
        handler = functools.partial(self._agent.handle, self._ctx)
        # Apart from a stream's producer, so that a stuck handler cannot hold up the deadline.
        answer = call_user(handler, ThreadCall.start if self._sink else None)
        if isinstance(answer, RunResult):
            if (answer.trace or {}).get("trace_id") != self._recorder.trace_id:
                self._adopt(answer)
            return answer.answer
        return None if answer is None else require_text(answer, "what a handler returns")

    def _adopt(self, other: RunResult) -> None:
        """Takes over the usage, block and proposals of another agent's run."""
        self._recorder.include(other)
        if other.blocked:
            self._recorder.note_block(other.answer, other.guardrail)
        self._tools.proposals.entries.extend(other.metadata.get("propuestas", ()))
        if other.pending:
            raise ADKError(
                f"The handler of {self._agent.name!r} returned a run whose call of "
                f"{other.pending.tool!r} waits for approval, which nobody could then give. "
                "Ask that agent through as_tool() or a team."
            )

    def _run_loop(self, stream: bool) -> RunResult:
        call, agent = self._call, self._agent
        schema = output_schema(call.output_type)
        history = self._runtime.memory.recall(agent, call.session_id) if agent.memory else []
        prompt = self._system_prompt()
        messages = chat.opening_messages(prompt, history, self._guard.content, schema)
        on_text = self._emit_text if self._sink and stream else None
        for _ in range(agent.max_iterations):
            with self._guard.model_call(on_text) as filtered:
                reply = self._model.ask(messages, self._tools.tools, schema, filtered)
            if not reply.calls:
                self._last_reply = reply
                self._streamed = reply.text if stream else None
                return self._end_loop(reply.text)
            observations = self._tools.answer(reply)
            if self._tools.final_answer is not None:
                return self._end_loop(self._tools.final_answer)
            messages.append(reply.message())
            messages += map(chat.tool_message, reply.calls, observations)
        raise ModelError(
            f"The agent {agent.name!r} still wanted tools after max_iterations="
            f"{agent.max_iterations} replies",
            detail=self._result("").steps,
        )

    def _system_prompt(self) -> str:
        if not (hook := hook_of(self._agent, "system_prompt_fn")):
            return self._agent.system_prompt
        prompt = call_user(functools.partial(hook, self._ctx), self._reader)
        return require_text(prompt, "what system_prompt_fn returns")

    def _end_loop(self, answer: str) -> RunResult:
        self._loop_answer = answer
        self._recorder.steps.append(run_step(result=answer))
        return self._result(answer)

    def _complete(self, prompt: str) -> str:
        system = self._system_prompt()
        messages = chat.opening_messages(system, [], require_text(prompt, "prompt"))
        with self._guard.model_call():
            return (self._model.ask(messages, [], None, None)).text

    def _ask(self, tool: AgentTool, query: str) -> RunResult:
        agent = tool.agent
        target = choose_target(agent._bound, None, self._runtime)
        # The context says who the user is. A node gets it only if tools of ours may need it.
        needs_context = not isinstance(target, Endpoint) or has_own_tools(agent)
        call = new_call(
            agent,
            query,
            context=self._call.context if needs_context else None,
            target=target,
            parent=self._call,
            options={"timeout": max(self._deadline.left(), 0.001), "origin": "agent"},
        )
        try:
            result: RunResult = (tool.delegate or self._execute)(call)
        except BaseException as error:
            if partial := partial_run(error):
                self._recorder.include(partial)  # a failed or cancelled run has cost money too
            raise
        self._recorder.include(result)
        return result

    def _result(self, answer: str) -> RunResult:
        result = self._recorder.result(answer)
        result.metadata["propuestas"] = list(self._tools.proposals.entries)
        return self._guard.released(result)

    def _emit_text(self, text: str) -> None:
        if text and self._sink:
            self._sink.emit(StreamEvent("token", text), len(text))
