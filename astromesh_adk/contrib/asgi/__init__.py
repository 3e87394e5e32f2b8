"""Agents in a Starlette or FastAPI app."""

from astromesh_adk.contrib.asgi._sse import sse_response

__all__ = ["sse_response"]
