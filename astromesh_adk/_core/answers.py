"""Chooses the JSON in a run's answer that is its output."""

from typing import Any

import msgspec

from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._core.json_in_text import Candidate, candidates_in
from astromesh_adk._core.results import RunResult
from astromesh_adk._core.schemas import validate, validate_json


def value_in_answer(result: RunResult, output_type: type[Any]) -> Any:
    """Returns the value and sets `metadata["data"]` to its JSON, or raises a `DECODE_ERRORS`."""
    # The answer comes before a node's `data`, which can be a draft and has lost a decimal's digits.
    candidates = [
        candidate
        for candidate in dict.fromkeys(reversed(candidates_in(result.answer)))
        if not candidate.could_be_prose or _fits(candidate, output_type)
    ]
    if not candidates:
        if result.metadata.get("data") is None:
            raise ValueError("the answer holds no JSON")
        return validate(result.metadata["data"], output_type)
    last, *earlier = candidates
    data = msgspec.json.decode(last.text)
    # A last fenced block is the answer by convention. In prose, the last could be an example.
    if not last.fenced and any(
        _fits(other, output_type) and msgspec.json.decode(other.text) != data for other in earlier
    ):
        raise ValueError("the answer holds different values that fit, and the last is not fenced")
    result.metadata["data"] = data
    return validate_json(last.text, output_type)


def _fits(candidate: Candidate, output_type: type[Any]) -> bool:
    try:
        validate_json(candidate.text, output_type)
    except DECODE_ERRORS:
        return False
    return True
