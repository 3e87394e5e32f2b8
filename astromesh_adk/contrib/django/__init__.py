"""Agents in a Django project. In `INSTALLED_APPS`, this app also connects at start-up."""

from astromesh_adk.contrib.django._sse import sse_response
from astromesh_adk.contrib.django._tools import tool_urls

__all__ = ["sse_response", "tool_urls"]
