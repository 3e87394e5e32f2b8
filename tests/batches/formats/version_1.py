"""The job that wrote version_1.db. Neither file may change: every release has to open that one."""

import dataclasses
import datetime
import decimal

from astromesh_adk import Agent


@dataclasses.dataclass
class Invoice:
    total: decimal.Decimal
    due: datetime.date


def find_invoice(number: int) -> str:
    """Finds an invoice."""
    return f"invoice {number}"


def billing(endpoint):
    return Agent(
        "billing",
        "vllm/scripted",
        output_type=Invoice,
        system_prompt="You read invoices.",
        tools=[find_invoice],
        model_config={"endpoint": endpoint, "prices": {"input": 1.0, "output": 5.0}},
    )


ANSWER = '/say {"total": 12345678901234567.89, "due": "2027-01-31"}'
CONTEXT = {"tenant": "añejo", "tags": {"b", "a"}, "since": datetime.date(2026, 1, 1)}
ITEMS = [
    ANSWER,
    ANSWER,
    {
        "id": 7,
        "query": f'/call find_invoice {{"number": 7}}\n{ANSWER}',
        "session_id": "customer-7",
        "context": {"vip": True, "limit": 2.5},
        "attachments": [b"GIF89a", b"%PDF-1.7"],
    },
    {"id": "no JSON", "query": "/say Sorry"},
    {"id": "failed", "query": '/call find_invoice {"number": 1}\n/loop'},
    {"id": "in flight", "query": "/sleep 60"},
    {"id": "refused", "query": "/fail 401"},
]
