import uuid

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from astromesh_adk import Agent
from astromesh_adk.contrib.django import sse_response

assistant = Agent("clock")


def page(request: HttpRequest) -> HttpResponse:
    # The server keeps the conversation's id: a browser that could choose it could join another's.
    request.session["conversation"] = uuid.uuid4().hex
    return render(request, "chat.html")


def stream(request: HttpRequest) -> HttpResponseBase:
    conversation = request.session.get("conversation")
    return sse_response(request, assistant, request.GET.get("q", ""), session_id=conversation)


async def stream_async(request: HttpRequest) -> HttpResponseBase:
    conversation = await request.session.aget("conversation")
    return sse_response(request, assistant, request.GET.get("q", ""), session_id=conversation)
