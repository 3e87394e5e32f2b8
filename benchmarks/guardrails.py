"""Times a local run's output rules beside the node's own engine, on the same texts."""

import json
import subprocess
import timeit

from astromesh_adk import agent
from scripts.node_env import node_python
from tests.support.nodes import CURRENT

SIZES = (4_000, 40_000)
PII = {"type": "pii_detection"}
KEYWORDS = {"type": "content_filter", "forbidden_keywords": [f"project{n}" for n in range(100)]}
PROSE = "Your order has left our warehouse and should arrive within three working days. "
CONTACTS = PROSE + "Write to ada@example.com or call 555-867-5309. "
CASES = {
    "No rule": ([], PROSE),
    "Personal data, in text that has none": ([PII], PROSE),
    "Personal data, in every other sentence": ([PII], CONTACTS),
    "Personal data, in one long word": ([PII], "a"),
    "100 keywords": ([KEYWORDS], PROSE),
}
NODE_ENGINE = """
import json, sys, time
from astromesh.core.guardrails import GuardrailsEngine
rules, text = json.load(sys.stdin)
engine, times = GuardrailsEngine({"output": rules}), []
while len(times) < 20 and sum(times) < 1:
    start = time.perf_counter()
    filtered = engine.check_output(text).text
    times.append(time.perf_counter() - start)
json.dump([min(times), filtered], sys.stdout)
"""


def compare(rules: list[dict], text: str) -> str:
    """Returns the best time for a whole local run, and for the node's check of one answer."""
    echo = agent("echo", guardrails={"output": rules})(lambda ctx: ctx.query)
    ours = min(timeit.repeat(lambda: echo.run_sync(text), number=1, repeat=20))
    command, given = [node_python(CURRENT), "-c", NODE_ENGINE], json.dumps([rules, text])
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=True)
    theirs, filtered = json.loads(done.stdout)
    assert echo.run_sync(text).answer == filtered
    return f"{ours * 1000:,.2f} ms | {theirs * 1000:,.2f} ms"


def main() -> None:
    headings = [f"Local run, {size:,} characters | Node's engine alone" for size in SIZES]
    print("| Output rule |", " | ".join(headings), "|")
    print("|---" * (2 * len(SIZES) + 1) + "|")
    for name, (rules, unit) in CASES.items():
        texts = [(unit * (size // len(unit) + 1))[:size] for size in SIZES]
        print(f"| {name} |", " | ".join(compare(rules, text) for text in texts), "|")


if __name__ == "__main__":
    main()
