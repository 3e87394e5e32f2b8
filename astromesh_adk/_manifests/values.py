"""The shapes of values that occur in several parts of a manifest."""

import re
from collections.abc import Iterator
from typing import Any

from astromesh_adk._core import shapes
from astromesh_adk._core.extras import missing_extra
from astromesh_adk._core.shapes import Problem, Shape

# A variable, or an escape that a literal prompt was given, is sure to work. Other markup may not.
_JINJA_MARKUP = re.compile(
    r"(?a)\{\{ *(?:(?!not\b)[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*|'(?:\{|\\[rn])') *\}\}"
    r"|(?P<needs_parsing>\{[{%#])"
)
_json_type = shapes.one_of(
    *("array", "boolean", "integer", "null", "number", "object", "string"),
    advice={
        python: f"Did you mean {name!r}?"
        for python, name in {"dict": "object", "float": "number", "list": "array"}.items()
    },
)


def url(schemes: str, example: str) -> Shape:
    """Also takes the placeholder that `agents.get` puts in place of a URL with a password."""
    return shapes.matching(
        rf"<hidden: .+>|(?i:{schemes})://(?!.*\$\{{)\S+",
        f"a URL such as {example} (the node expands no variables here)",
    )


http_url = url("https?", "https://host/v1")
variable_name = shapes.matching(r"[A-Za-z_]\w*", "the name of a variable on the node, not the key")
inline_key = shapes.matching(r"(?!\$)\S.*", "the key itself (to name a variable, use api_key_env)")


def json_schema(schema: Any, path: str) -> Iterator[Problem]:
    """Checks the keywords that the node itself acts on. The rest are for the model."""
    if not isinstance(schema, dict):
        yield Problem(path, "must be a JSON Schema, such as {type: string}.")
        return
    kinds = schema.get("type", [])
    for kind in kinds if isinstance(kinds, list) else [kinds]:
        yield from _json_type(kind, f"{path}.type")
    for key, shape in _SCHEMA_KEYWORDS.items():
        if key in schema:
            yield from shape(schema[key], f"{path}.{key}")
    if kinds == "string" and isinstance(schema.get("enum"), list):
        # YAML reads yes, no, on and off as true and false, which no text can equal.
        yield from shapes.list_of(shapes.text)(schema["enum"], f"{path}.enum")


def _inner_schema(schema: Any, path: str) -> Iterator[Problem]:
    if not isinstance(schema, bool):
        yield from json_schema(schema, path)


_SCHEMA_KEYWORDS = {
    "properties": shapes.mapping_of(_inner_schema),
    "items": _inner_schema,
    "required": shapes.list_of(shapes.text),
    "enum": shapes.list_of(shapes.anything),
}

object_schema = shapes.all_of(
    json_schema,
    shapes.value_that(lambda schema: schema.get("type") == "object", "of type: object"),
)


def fields_or_schema(value: Any, path: str) -> Iterator[Problem]:
    """The node takes anything without `type: object` for a mapping of each field to its schema."""
    if isinstance(value, dict) and isinstance(value.get("type"), str):
        yield from object_schema(value, path)
    elif isinstance(value, dict) and value.keys() <= {"properties", "required"} and value:
        yield Problem(f"{path}.type", "is missing. A whole JSON Schema needs type: object.")
    else:
        yield from shapes.mapping_of(json_schema)(value, path)


def _jinja_syntax(source: str, path: str) -> Iterator[Problem]:
    """The node parses a template only when the agent runs, and then fails every run."""
    if not any(found["needs_parsing"] for found in _JINJA_MARKUP.finditer(source)):
        return
    try:
        import jinja2
    except ModuleNotFoundError:
        yield Problem(path, f"is written in Jinja. {missing_extra('cli', 'Checking it')}")
        return
    environment, nodes = jinja2.Environment(), jinja2.nodes
    try:
        tree = environment.parse(source)
        for kind, known in ((nodes.Filter, environment.filters), (nodes.Test, environment.tests)):
            for name in sorted({use.name for use in tree.find_all(kind)} - known.keys()):
                hint = shapes.nearest(name, known)
                what = kind.__name__.lower()
                yield Problem(path, f"uses the unknown Jinja {what} {name!r}. {hint}")
        if any(tree.find_all((nodes.Extends, nodes.FromImport, nodes.Import, nodes.Include))):
            yield Problem(path, "refers to another template, and a node can load none.")
    except jinja2.TemplateSyntaxError as error:
        yield Problem(path, f"is not valid Jinja, at line {error.lineno}: {error.message}")
    except (RecursionError, ValueError):
        yield Problem(path, "is nested too deeply for Jinja, or has a number that is too long.")


template = shapes.all_of(shapes.text, _jinja_syntax)
expression = shapes.all_of(shapes.word, lambda text, path: _jinja_syntax(f"{{{{ {text} }}}}", path))
