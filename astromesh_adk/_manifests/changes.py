"""What a deploy would change on a node."""

import copy
import difflib
import json
from typing import Any, Literal

import attrs

from astromesh_adk._core.extras import needs_extra
from astromesh_adk._http.secrets import MASK, mask, secrets_in
from astromesh_adk._manifests.sources import Manifest, part


@attrs.frozen
class Change:
    """One agent's new manifest beside what the node has.

    Attributes:
        name: The agent's name.
        new: The manifest to send, with its secrets restored.
        earlier: The manifest on the node, if there is one.
        status: That agent's status on the node, if there is one.
    """

    name: str
    new: Manifest = attrs.field(repr=False)
    earlier: Manifest | None = attrs.field(repr=False)
    status: str | None

    @property
    def outcome(self) -> Literal["created", "changed", "unchanged"]:
        if self.earlier is None:
            return "created"
        same = self.status == "deployed" and _comparable(self.earlier) == _comparable(self.new)
        return "unchanged" if same else "changed"

    def diff(self) -> list[str]:
        """Returns the lines of a unified diff of the two manifests, with their secrets hidden."""
        before, after = _without_secrets(_comparable(self.earlier or {}), _comparable(self.new))
        lines = difflib.unified_diff(_lines(before), _lines(after), lineterm="")
        status = [f"-status: {self.status}", "+status: deployed"]
        return [*(status if self.status not in (None, "deployed") else ()), *list(lines)[2:]]


def _comparable(manifest: Manifest) -> Manifest:
    if not (spec := dict(part(manifest, dict, "spec"))):
        return manifest
    # The node adds an empty list of skills to the manifest of every live agent.
    if not spec.get("skills"):
        spec.pop("skills", None)
    # The order of other mappings means nothing, but these models are tried in theirs.
    if extra := part(spec, dict, "model", "extra"):
        spec["model"] = spec["model"] | {"extra": [{key: extra[key]} for key in extra]}
    return manifest | {"spec": spec}


def _without_secrets(before: Manifest, after: Manifest) -> tuple[Manifest, Manifest]:
    """Returns copies in which a changed secret still shows as a change, but no value is seen."""
    # YAML reads a password of digits as a number.
    old, new = map(secrets_in, json.loads(json.dumps([before, after]), parse_int=str))
    before, after = mask(copy.deepcopy([before, after]), [*old.values(), *new.values()])
    for path in old:
        _put(before, path, MASK)
    for path, secret in new.items():
        kept = old[path] == secret if path in old else secret in old.values()
        _put(after, path, MASK if kept else f"{MASK} (new value)")
    return before, after


def _put(owner: Any, path: tuple[str, ...], text: str) -> None:
    key = int(path[0]) if isinstance(owner, list) else path[0]
    if path[1:]:
        _put(owner[key], path[1:], text)
    else:
        owner[key] = text


def _lines(manifest: Manifest) -> list[str]:
    with needs_extra("cli", "Showing a diff"):
        import yaml

    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
            # A prompt keeps its lines, so that the diff shows only those that changed.
            return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    text = yaml.dump(manifest, Dumper=Dumper, allow_unicode=True, width=2**30)
    return text.splitlines() if manifest else []
