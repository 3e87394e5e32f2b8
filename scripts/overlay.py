"""Applies an OpenAPI Overlay, failing where a target matches nothing."""

import copy
import sys
from typing import Any

import jsonpath_rfc9535


def apply_overlay(description: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    result = copy.deepcopy(description)
    unmatched = []
    for action in overlay["actions"]:
        matches = jsonpath_rfc9535.find(action["target"], result)
        if not matches:
            name = action.get("update", {}).get("operationId", "a part that the overlay changes")
            unmatched.append(f"  {name}: {action['target']}")
        # Backwards, so that removing from a list does not shift the matches still to come.
        for match in reversed(matches):
            if action.get("remove"):
                parent: Any = result
                for key in match.location[:-1]:
                    parent = parent[key]
                del parent[match.location[-1]]
            else:
                _merge(match.value, copy.deepcopy(action["update"]))
    if unmatched:
        sys.exit("\n".join(["The node's description no longer has:", *unmatched]))
    return result


def _merge(target: Any, update: dict[str, Any]) -> None:
    for key, value in update.items():
        if isinstance(value, dict) and key in target:
            _merge(target[key], value)
        else:
            target[key] = value
