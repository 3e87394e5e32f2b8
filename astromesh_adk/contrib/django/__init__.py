"""Agents in a Django project. In `INSTALLED_APPS`, this app also connects at start-up."""

from astromesh_adk._chat.chat import ChatTurn
from astromesh_adk.contrib.django._chat import chat_urls
from astromesh_adk.contrib.django._sse import sse_response
from astromesh_adk.contrib.django._tools import tool_urls

__all__ = ["ChatTurn", "chat_urls", "sse_response", "tool_urls"]
