"""The Griffe extension that checks and tidies the public names for the API reference.

It warns of a name with no docstring, and of a type in a signature that users cannot import.
"""

import dataclasses
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

PAGES = Path(__file__).parents[1] / "docs/reference"
# Users get these from the package, and never call their constructors.
MADE_FOR_USERS = re.compile(r"(RunStream|Iterator|\.Context|\.Flow)$|_client\.(?!client)")
logger = logging.getLogger("mkdocs.reference")  # a warning here fails the build


class PublicNames(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        if pkg.name != "astromesh_adk":
            return
        self.modules = pkg.modules_collection
        self.public = {found.path: found for found in self._listed()}
        del _target(pkg["RunContext"]).members["memory"]  # it only raises, to say what to use
        for found in self.public.values():
            self._check(found, needs_docstring=True)

    def _listed(self) -> Iterator[Any]:
        text = "".join(page.read_text() for page in PAGES.glob("*.md"))
        for path in re.findall(r"(?m)^::: (\S+)", text):
            found = self.modules[path]
            names = found.exports if found.is_module else []
            yield from [_target(found[name]) for name in names] or [found]

    def _check(self, found: Any, needs_docstring: bool) -> None:
        if needs_docstring and not found.docstring:
            logger.warning("%s has no docstring", found.path)
        if found.is_function:
            found.returns = self._spelled_out(found.returns, found)
            for parameter in found.parameters:
                parameter.annotation = self._spelled_out(parameter.annotation, found)
        elif found.is_attribute:
            found.annotation = self._spelled_out(found.annotation, found)
            if found.parent.is_module:
                found.value = self._spelled_out(found.value, found)
        elif found.is_class:
            if MADE_FOR_USERS.search(found.path):
                for made in [found, *found.mro()]:
                    made.members.pop("__init__", None)
            is_protocol = "Protocol" in map(str, found.bases)
            for name, member in found.all_members.items():
                if name == "__init__" or not name.startswith("_"):
                    member = _target(member)
                    is_code = member.is_function or "property" in member.labels
                    self._check(member, is_code and name != "__init__" and not is_protocol)

    def _spelled_out(self, hint: Any, user: Any, argument: Any = None) -> Any:
        """Returns a type hint with each private alias replaced by what it stands for."""
        if isinstance(hint, list | tuple):
            return [self._spelled_out(part, user, argument) for part in hint]
        if not isinstance(hint, griffe.Expr) or isinstance(hint, griffe.ExprAttribute):
            return hint
        if isinstance(hint, griffe.ExprSubscript) and (alias := self._private(hint.left)):
            return self._spelled_out(alias.value, user, self._spelled_out(hint.slice, user))
        if not isinstance(hint, griffe.ExprName):
            parts = {
                field.name: self._spelled_out(getattr(hint, field.name), user, argument)
                for field in dataclasses.fields(hint)
            }
            return dataclasses.replace(hint, **parts)
        if (private := self._private(hint)) is None:
            return hint
        if private.is_class and not private.runtime:  # a stand-in for type checkers
            return private.bases[0]
        if private.is_class:
            logger.warning("%s uses %s, which is not exported", user.path, private.path)
            return hint
        if str(private.value).startswith(("TypeVar(", "ParamSpec(")):
            return argument or hint
        return self._spelled_out(private.value, user)

    def _private(self, name: Any) -> Any:
        if name.canonical_path.startswith("astromesh_adk."):
            found = _target(self.modules[name.canonical_path])
            return None if found.path in self.public else found
        return None


def _target(found: Any) -> Any:
    return found.final_target if found.is_alias else found
