"""A few rules in place of a language model, so that the demo needs no key."""

import datetime
import json
import re

HELP = "I can look up an order, or refund one. Try “Where is order 1042?”"
STATUS = {
    "PREPARING": "We are packing your {item}. It should reach you on {day}.",
    "SHIPPED": "Your {item} has shipped, and arrives on {day}.",
    "DELIVERED": "Your {item} was delivered on {day}.",
    "REFUNDED": "Your {item} has been refunded: ${total}.",
}


def script(messages):
    """Returns what `scripted_model` is to do next, after about the time that a model takes."""
    text = messages[-1]["content"]
    if messages[-1]["role"] == "tool":
        return f"/sleep 0.7\n/say {_about_result(json.loads(text)['data'])}"
    if "These calls needed approval:" in text:
        return f"/sleep 0.7\n/say {_about_decision(text)}"
    if not (number := re.search(r"\b\d{1,9}\b", text)):
        return f"/sleep 0.3\n/say {HELP}"
    arguments = {"number": int(number[0])}
    if re.search(r"(?i)refund|return|money back", text):
        return f"/sleep 0.3\n/call app_refund {json.dumps(arguments)}"
    return f"/sleep 0.3\n/call http_post {json.dumps({'path': '/find_order', 'body': arguments})}"


def _about_result(data):
    if not isinstance(data, dict):
        return "I can refund that order as soon as you confirm."
    if "error" in data:
        return _reason(data)
    day = datetime.date.fromisoformat(data["delivery"])
    return STATUS[data["status"]].format(day=f"{day:%A}, {day:%B} {day.day}", **data)


def _about_decision(text):
    if not (
        outcome := re.search(r"(?m)^- .* was approved, and (returned|failed with): (.*)", text)
    ):
        return "All right, I have not refunded anything."
    said = json.loads(outcome[2])
    return f"Done. {said}" if outcome[1] == "returned" else _reason(json.loads(said))


def _reason(failure):
    return failure["error"].removeprefix("ToolError: ")
