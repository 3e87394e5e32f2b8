"""Agents in a Starlette or FastAPI app."""

from astromesh_adk._chat.chat import ChatTurn
from astromesh_adk.contrib.asgi._chat import chat_app
from astromesh_adk.contrib.asgi._sse import sse_response
from astromesh_adk.contrib.asgi._tools import tools_app

__all__ = ["ChatTurn", "chat_app", "sse_response", "tools_app"]
