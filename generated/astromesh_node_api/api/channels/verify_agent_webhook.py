# Generated from openapi/ by scripts/generate.py. Do not edit.

from ...types import Operation


def build(
    agent_name: str,
    channel_type: str,
    *,
    hub_mode: str | None = None,
    hub_verify_token: str | None = None,
    hub_challenge: str | None = None,
) -> Operation[str]:
    """GET /v1/agents/{agent_name}/channels/{channel_type}/webhook"""
    return Operation(
        method="GET",
        path="/v1/agents/{agent_name}/channels/{channel_type}/webhook",
        result_type=str,
        path_params={"agent_name": agent_name, "channel_type": channel_type},
        query={
            "hub.mode": hub_mode,
            "hub.verify_token": hub_verify_token,
            "hub.challenge": hub_challenge,
        },
        returns_json=False,
    )
