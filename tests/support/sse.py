"""The HTML standard's algorithm for reading an event stream. It shares no code with the package."""

import re


def parse_sse(text):
    events, fields, data = [], {}, []
    for line in re.split("\r\n|\n|\r", text)[:-1]:
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            if data:
                events.append(fields | {"data": "\n".join(data)})
            fields, data = {}, []
        elif name == "data":
            data.append(value)
        elif name in ("event", "id", "retry"):
            fields[name] = value
    return events
