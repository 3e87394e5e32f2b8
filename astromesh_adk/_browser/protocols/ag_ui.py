"""AG-UI 1.0, in which a pending call is an interrupt."""

from typing import Any

from astromesh_adk._browser.events import FAILED
from astromesh_adk._browser.formats import to_json
from astromesh_adk._browser.protocols.message import MessageEncoder, Outcome, frames

_APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}},
    "required": ["approved"],
}


def _spoken_by(speaker: str | None) -> dict[str, Any]:
    return {"metadata": {"agent": speaker}} if speaker else {}


class AgUiEncoder(MessageEncoder):
    def _run(self, kind: str, **fields: Any) -> str:
        outline = self.outline
        thread, run = outline.chat_id or outline.turn_id, outline.run_id or outline.turn_id
        return frames({"type": kind, "threadId": thread, "runId": run, **fields})

    def _first_event(self) -> str:
        return self._run("RUN_STARTED", metadata={"answerId": self.outline.answer_id})

    def _text_start(self, text_id: str) -> str:
        return frames({"type": "TEXT_MESSAGE_START", "messageId": text_id, "role": "assistant"})

    def _text_delta(self, text_id: str, text: str) -> str:
        return frames({"type": "TEXT_MESSAGE_CONTENT", "messageId": text_id, "delta": text})

    def _text_end(self, text_id: str) -> str:
        return frames({"type": "TEXT_MESSAGE_END", "messageId": text_id})

    def _thought(self, thought_id: str, text: str, speaker: str | None) -> str:
        message = {"messageId": thought_id}
        return frames(
            {"type": "REASONING_START", **message},
            {"type": "REASONING_MESSAGE_START", **message, "role": "reasoning"}
            | _spoken_by(speaker),
            {"type": "REASONING_MESSAGE_CONTENT", **message, "delta": text},
            {"type": "REASONING_MESSAGE_END", **message},
            {"type": "REASONING_END", **message},
        )

    def _call(self, call_id: str, name: str, arguments: Any, speaker: str | None) -> str:
        call = {"toolCallId": call_id}
        start = {"toolCallName": name, "parentMessageId": self._new_id(), **_spoken_by(speaker)}
        return frames(
            {"type": "TOOL_CALL_START", **call, **start},
            {"type": "TOOL_CALL_ARGS", **call, "delta": to_json(arguments)},
            {"type": "TOOL_CALL_END", **call},
        )

    def _outcome(self, call_id: str, outcome: Outcome, output: str | None) -> str:
        message = {"messageId": self._new_id(), "role": "tool", "content": output or outcome}
        call = {"toolCallId": call_id, "metadata": {"outcome": outcome}}
        return frames({"type": "TOOL_CALL_RESULT", **message, **call})

    def _finished(self, pending_id: str | None, summary: dict[str, Any]) -> str:
        outcome: dict[str, Any] = {"type": "success"}
        if pending_id:
            interrupt = {
                "id": pending_id,
                "reason": "tool_call",
                "toolCallId": pending_id,
                "responseSchema": _APPROVAL_SCHEMA,
            }
            outcome = {"type": "interrupt", "interrupts": [interrupt]}
        result = {"result": summary} if summary else {}
        return self._run("RUN_FINISHED", outcome=outcome, **result)

    def _failed(self, pending_id: str | None, stopped: bool) -> str:
        if pending_id:  # RUN_ERROR cannot carry an interrupt
            return self._finished(pending_id, {"error": FAILED})
        if stopped:
            return self._run("RUN_FINISHED", outcome={"type": "cancelled"})
        return frames({"type": "RUN_ERROR", "message": FAILED})
