"""Finds a run's typed output and validates it."""

from typing import Any

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.schemas import validate
from astromesh_adk.exceptions import OutputError


def read_output(result: RunResult, output_type: type[Any]) -> Any:
    if result.blocked:
        reason = f"a guardrail blocked the run ({(result.guardrail or {}).get('rule')})"
    elif not (reason := _reason_in_trace(result.trace)):
        try:
            if result.metadata.get("data") is None:
                result.metadata["data"] = _json_in(result.answer)
            return validate(result.metadata["data"], output_type)
        except DECODE_ERRORS as error:
            reason = str(error)
    name = getattr(output_type, "__name__", output_type)
    raise OutputError(f"The output is not a valid {name}: {reason}", result, reason)


def _json_in(answer: str) -> Any:
    """The whole answer, or its last fenced block: where the node asks a model to put it."""
    text = answer.strip()
    if not text.startswith(("{", "[")) or text.endswith("```"):
        before, _, _ = text.rpartition("\n```")
        _, fence, block = f"\n{before}".rpartition("\n```")
        text = block.partition("\n")[2] if fence else text
    try:
        return msgspec.json.decode(text)
    except DECODE_ERRORS:
        raise ValueError("the answer holds no JSON") from None


def _reason_in_trace(trace: dict[str, Any] | None) -> str:
    match trace:
        case {"spans": [{"attributes": {"output_data_error": str(reason)}}, *_]}:
            return reason
    return ""
