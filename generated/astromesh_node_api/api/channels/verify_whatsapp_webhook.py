# Generated from openapi/ by scripts/generate.py. Do not edit.

from ...types import Operation


def build(
    *,
    hub_mode: str | None = None,
    hub_verify_token: str | None = None,
    hub_challenge: str | None = None,
) -> Operation[str]:
    """GET /v1/channels/whatsapp/webhook"""
    return Operation(
        method="GET",
        path="/v1/channels/whatsapp/webhook",
        result_type=str,
        query={
            "hub.mode": hub_mode,
            "hub.verify_token": hub_verify_token,
            "hub.challenge": hub_challenge,
        },
        returns_json=False,
    )
