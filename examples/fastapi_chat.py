"""Streams an agent as server-sent events and over a WebSocket."""

import contextlib
import uuid

from fastapi import FastAPI, Request, Response, WebSocket, WebSocketDisconnect

from astromesh_adk import Agent, connect
from astromesh_adk.contrib.asgi import sse_response
from astromesh_adk.streaming import ws_messages

connect()  # ASTROMESH_URL and ASTROMESH_API_KEY
assistant = Agent("clock")
app = FastAPI()


@app.get("/stream")
async def stream(request: Request, q: str) -> Response:
    return sse_response(request, assistant, q)


@app.websocket("/socket")
async def socket(websocket: WebSocket) -> None:
    await websocket.accept()
    conversation = uuid.uuid4().hex
    with contextlib.suppress(WebSocketDisconnect):
        async for question in websocket.iter_text():
            async with assistant.stream(question, conversation) as answer:
                async for message in ws_messages(answer):
                    await websocket.send_text(message)
