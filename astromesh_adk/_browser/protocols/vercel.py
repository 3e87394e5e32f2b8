"""The AI SDK's UI message stream, which `useChat` reads."""

from typing import Any

from astromesh_adk._browser.events import FAILED
from astromesh_adk._browser.protocols.message import MessageEncoder, Outcome, frames

_DONE = "data: [DONE]\n\n"
_INTERRUPTED = "The run ended before this call did. It may still have had its effect."


def _spoken_by(speaker: str | None) -> dict[str, Any]:
    return {"providerMetadata": {"astromesh": {"agent": speaker}}} if speaker else {}


class VercelEncoder(MessageEncoder):
    headers = {"X-Vercel-AI-UI-Message-Stream": "v1"}

    @staticmethod
    def carried_over(turn: bytes) -> bytes:
        # The client continues the same message after a decision, and a replay replaces it whole.
        return turn[: turn.rindex(b"\ndata: {") + 1]  # all but its `finish` or `error`

    def _first_event(self) -> str:
        return frames({"type": "start", "messageId": self.outline.answer_id})

    def _text_start(self, text_id: str) -> str:
        return frames({"type": "text-start", "id": text_id})

    def _text_delta(self, text_id: str, text: str) -> str:
        return frames({"type": "text-delta", "id": text_id, "delta": text})

    def _text_end(self, text_id: str) -> str:
        return frames({"type": "text-end", "id": text_id})

    def _thought(self, thought_id: str, text: str, speaker: str | None) -> str:
        return frames(
            {"type": "reasoning-start", "id": thought_id, **_spoken_by(speaker)},
            {"type": "reasoning-delta", "id": thought_id, "delta": text},
            {"type": "reasoning-end", "id": thought_id},
        )

    def _call(self, call_id: str, name: str, arguments: Any, speaker: str | None) -> str:
        # Without providerExecuted, the client would take the call for one that it has to run.
        call = {"toolCallId": call_id, "toolName": name, "input": arguments}
        return frames(
            {"type": "tool-input-available", **call, "providerExecuted": True} | _spoken_by(speaker)
        )

    def _outcome(self, call_id: str, outcome: Outcome, output: str | None) -> str:
        events: dict[Outcome, dict[str, Any]] = {
            "completed": {"type": "tool-output-available", "output": output},
            "failed": {"type": "tool-output-error", "errorText": output or "The tool failed."},
            "interrupted": {"type": "tool-output-error", "errorText": _INTERRUPTED},
            "rejected": {"type": "tool-output-denied"},
        }
        return frames(events[outcome] | {"toolCallId": call_id})

    def _finished(self, pending_id: str | None, summary: dict[str, Any]) -> str:
        reason = (
            "tool-calls" if pending_id else "content-filter" if "blocked" in summary else "stop"
        )
        metadata = {"messageMetadata": summary} if summary else {}
        return _ending(pending_id, {"type": "finish", "finishReason": reason, **metadata})

    def _failed(self, pending_id: str | None, stopped: bool) -> str:
        last = {"type": "abort"} if stopped else {"type": "error", "errorText": FAILED}
        return _ending(pending_id, last)


def _ending(pending_id: str | None, last: dict[str, Any]) -> str:
    request = {"type": "tool-approval-request", "approvalId": pending_id, "toolCallId": pending_id}
    return (frames(request, last) if pending_id else frames(last)) + _DONE
