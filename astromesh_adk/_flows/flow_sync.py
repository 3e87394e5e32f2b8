# Generated from flow_async.py by scripts/make_sync.py. Do not edit.
"""A small streaming pipeline. Each stream has its own workers and queues, so none can mix."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import graphlib
import logging
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Never, Self, TypeAlias

import attrs

from astromesh_adk._concurrency.background_sync import GRACE_SECONDS
from astromesh_adk._concurrency.queue_sync import DEFAULT_CAPACITY, ClosableQueue, QueueClosed
from astromesh_adk._concurrency.tasks_threads import Worker
from astromesh_adk._concurrency.user_code_threads import node_output
from astromesh_adk._core.chunks import Message, StreamChunk
from astromesh_adk._core.deadline import Deadline
from astromesh_adk._core.lacking import refuse_options
from astromesh_adk._flows.policy import NodePolicy
from astromesh_adk.exceptions import ADKError, ConfigurationError

logger = logging.getLogger("astromesh_adk")

END = object()


class Node:
    """A stage of a flow. `func(message, ctx)` emits through `ctx`, or returns what to pass on."""

    def __init__(
        self,
        func: Callable[[Any, Context], Any],
        name: str | None = None,
        policy: NodePolicy | None = None,
        **unknown: Never,
    ) -> None:
        refuse_options("A node", unknown)
        self.func = func
        self.policy = NodePolicy.of(policy)
        self.name: str = name or getattr(func, "__name__", "node")

    def to(self, *nodes: Node) -> tuple[Node, tuple[Node, ...]]:
        """This node's edges, for `create`. With none, its output is the flow's."""
        return self, nodes

    def __repr__(self) -> str:
        return f"Node({self.name!r})"


Recipients: TypeAlias = Node | Sequence[Node] | None
"""The nodes to send to. None means every node that follows."""
Graph: TypeAlias = Mapping[Node | None, Sequence[Node]]  # None leads to the first nodes


@attrs.define
class _Failure:
    """A node's exception, queued behind what the node had emitted."""

    error: BaseException


class Context:
    """A node's way to emit. Emitting waits while the next queue is full."""

    def __init__(self, run: FlowRun, successors: Sequence[Node]) -> None:
        self._run = run
        self._successors = successors
        self._next_seq: dict[str, int] = {}

    def emit(self, msg: Any, to: Recipients = None) -> None:
        """Passes `msg` to the nodes in `to`, by default to all that follow this one.

        Raises:
            ConfigurationError: A node in `to` does not follow this one.
            ADKError: The flow was stopped, or the stream's consumer has left.
        """
        if to is None and not self._successors:
            self._run.outbox.put(msg)
        else:
            self._run.deliver(msg, _recipients(to, self._successors))

    def emit_chunk(
        self,
        *,
        parent: Message,
        text: str,
        done: bool = False,
        meta: Mapping[str, Any] | None = None,
        to: Recipients = None,
        stream_id: str | None = None,
        seq: int | None = None,
    ) -> StreamChunk:
        """Emits the next chunk of a stream, which by default has `parent`'s trace id.

        A stream's chunks count from 0, or go on from the last `seq` that was given.

        Raises:
            ConfigurationError, ADKError: As `emit`.
        """
        stream_id = stream_id or parent.trace_id
        following = self._next_seq.pop(stream_id, 0)
        seq = following if seq is None else seq
        if not done:
            self._next_seq[stream_id] = seq + 1
        chunk = StreamChunk(stream_id, seq, text, done, dict(meta) if meta else {})
        self.emit(Message(chunk, parent.headers, parent.trace_id, parent.meta.copy()), to)
        return chunk


class FlowRun:
    """The workers and queues behind one `stream_flow` call, or behind `Flow.emit`."""

    reports_end = True

    def __init__(
        self, graph: Graph, siblings: set[FlowRun], capacity: int, *, endless: bool = False
    ) -> None:
        self.outbox: ClosableQueue[Any] = ClosableQueue(capacity)
        self.wait_ready = self.outbox.wait_ready
        self.workers: list[Worker] = []
        self._graph = graph
        self._capacity = capacity
        self._siblings = siblings
        self._inboxes: dict[Node, ClosableQueue[Any]] = {}
        self._in_flight = int(endless)
        self._lock = threading.Lock()
        # Not each sender's: one caller's remote() must not come to serve everyone's messages.
        self._context = contextvars.copy_context()
        siblings.add(self)

    @functools.cached_property
    def entrance(self) -> Context:
        """Emits to the first nodes."""
        return Context(self, self._graph[None])

    def start(self, message: Any, to: Recipients) -> None:
        self.deliver(message, _recipients(to, self._graph[None]))

    def deliver(self, message: Any, nodes: Sequence[Node]) -> None:
        with self._lock:
            self._in_flight += len(nodes)  # all at once, or the first could seem to be the last
            new = [node for node in nodes if node not in self._inboxes]
            for node in new:
                self._inboxes[node] = ClosableQueue(self._capacity)
        if self.outbox.ended:
            self.outbox.put(message)  # raises
        for node in new:
            self.workers.append(Worker(functools.partial(self._serve, node), self._context))
        for node in nodes:
            self._inboxes[node].put(message)

    def get(self) -> Any:
        try:
            item = self.outbox.get()
        except QueueClosed:
            return END
        if type(item) is _Failure:
            raise item.error
        return item

    def leave(self, *, stop_work: bool) -> None:
        if stop_work or self.outbox.ended:
            self.stop()
        else:
            # The stream is complete, but a node may still have work to do, such as saving it.
            self.workers.append(Worker(self._discard_the_rest))

    def stop(self) -> None:
        self._siblings.discard(self)
        if not self.outbox.ended:
            self.outbox.end(ADKError("The flow was stopped"))
            for worker in self.workers:
                worker.cancel()
        for inbox in list(self._inboxes.values()):
            inbox.abandon()

    def _serve(self, node: Node) -> None:
        inbox, successors = self._inboxes[node], self._graph[node]
        context = Context(self, successors)
        try:
            while True:
                message = inbox.get()
                try:
                    if type(message) is _Failure:
                        raise message.error
                    output = node_output(node.func(message, context), node.name)
                    if output is not None:
                        context.emit(output)
                except Exception as error:
                    context.emit(_Failure(error), successors[:1] or None)
                with self._lock:
                    self._in_flight -= 1
                    finished = not self._in_flight
                if finished:
                    self.outbox.end()
                    return
        except QueueClosed:
            pass
        finally:
            self.stop()  # also when a node is cancelled, so that its consumer does not hang

    def _discard_the_rest(self) -> None:
        with contextlib.suppress(ADKError):  # the end, or the flow was stopped
            while True:
                if type(item := self.outbox.get()) is _Failure:
                    logger.error("A node failed after its stream had ended", exc_info=item.error)


class Flow:
    """Nodes and their edges: see `create`. As a context manager, it runs and then stops."""

    def __init__(self, graph: Graph, capacity: int = DEFAULT_CAPACITY) -> None:
        self._capacity = capacity
        self._graph = graph
        self._runs: set[FlowRun] = set()
        self._shared: FlowRun | None = None

    def run(self, **unknown: Never) -> None:
        """Makes the flow ready for messages."""
        refuse_options("flow.run()", unknown)
        if self._shared not in self._runs:
            self._shared = FlowRun(self._graph, self._runs, self._capacity, endless=True)

    def emit(self, msg: Any, to: Recipients = None) -> None:
        """Sends a message in, for `fetch`. Each node takes such messages one at a time, in order.

        Raises:
            ConfigurationError: The flow is not running, or a node in `to` is not a first node.
        """
        self._running().start(msg, to)

    def emit_chunk(
        self,
        *,
        parent: Message,
        text: str,
        done: bool = False,
        meta: Mapping[str, Any] | None = None,
        to: Recipients = None,
        stream_id: str | None = None,
        seq: int | None = None,
    ) -> StreamChunk:
        """Sends a chunk in, as `emit` sends a message. The arguments are those of a node's.

        Raises:
            ConfigurationError: As `emit`.
        """
        return self._running().entrance.emit_chunk(
            parent=parent, text=text, done=done, meta=meta, to=to, stream_id=stream_id, seq=seq
        )

    def fetch(self) -> Any:
        """Returns the next thing that `emit`'s messages bring out of the flow.

        Raises:
            ConfigurationError: The flow is not running.
            ADKError: The flow was stopped meanwhile.
            Exception: Whatever a node raised.
        """
        if (item := self._running().get()) is END:
            raise ADKError("The flow was stopped")
        return item

    def stop(self) -> None:
        """Cancels all work. Streams that are still open raise `ADKError`."""
        self._shared = None
        runs = list(self._runs)
        for run in runs:
            run.stop()
        grace = Deadline(GRACE_SECONDS, None)
        for worker in [worker for run in runs for worker in run.workers]:
            worker.join(max(0, grace.left()))

    def __enter__(self) -> Self:
        self.run()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def _running(self) -> FlowRun:
        if self._shared is None:
            raise ConfigurationError("The flow is not running: call flow.run() first")
        return self._shared

    def _private_run(self) -> FlowRun:
        self._running()
        return FlowRun(self._graph, self._runs, self._capacity)


def create(
    *edges: tuple[Node, Sequence[Node]], queue_maxsize: int = DEFAULT_CAPACITY, **unknown: Never
) -> Flow:
    """Makes a flow, as in `create(a.to(b), b.to())`. Messages enter where no edge leads in.

    Args:
        edges: Each node, with the nodes that follow it.
        queue_maxsize: How many items a queue holds before emitting waits. 0 means no limit.

    Raises:
        ConfigurationError: There are no nodes, the edges form a cycle, or an option is not valid.
    """
    refuse_options("A flow", unknown)
    if type(queue_maxsize) is not int:
        raise ConfigurationError(f"queue_maxsize must be a whole number, not {queue_maxsize!r}")
    graph: dict[Node | None, list[Node]] = {}
    for node, successors in edges:
        graph[node] = list(dict.fromkeys([*graph.get(node, ()), *successors]))
        for successor in successors:
            graph.setdefault(successor, [])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        raise ConfigurationError(f"A flow cannot have a cycle: {error.args[1]}") from None
    if not graph:
        raise ConfigurationError("A flow needs a node: create(node.to())")
    followers = {node for successors in graph.values() for node in successors}
    graph[None] = [node for node in graph if node and node not in followers]
    return Flow(graph, queue_maxsize if queue_maxsize > 0 else sys.maxsize)


def _recipients(to: Recipients, allowed: Sequence[Node]) -> Sequence[Node]:
    if to is None:
        return allowed
    chosen = to if isinstance(to, Sequence) else [to]
    if not chosen or any(node not in allowed for node in chosen):
        raise ConfigurationError(f"to={to!r} has to choose among {list(allowed)}")
    return chosen
