"""Agents in a Starlette or FastAPI app."""

from astromesh_adk.contrib.asgi._sse import sse_response
from astromesh_adk.contrib.asgi._tools import tools_app

__all__ = ["sse_response", "tools_app"]
