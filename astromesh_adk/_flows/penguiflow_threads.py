"""PenguiFlow has no blocking form."""

from typing import Any

from astromesh_adk.exceptions import ConfigurationError


def ForeignRun(flow: Any, wants_final: bool) -> Any:
    raise ConfigurationError(
        f"astromesh_adk.sync cannot run a {type(flow).__module__}.{type(flow).__name__}: "
        "make the flow with sync.create(), or use astromesh_adk.streaming"
    )
