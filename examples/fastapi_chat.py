"""An agent behind the chat endpoints, as one stream of server-sent events, and on a WebSocket."""

import contextlib
import logging
import uuid

from fastapi import FastAPI, Request, Response, WebSocket, WebSocketDisconnect

from astromesh_adk import Agent, RunResult, connect
from astromesh_adk.contrib.asgi import chat_app, sse_response
from astromesh_adk.streaming import ws_messages

connect()  # ASTROMESH_URL and ASTROMESH_API_KEY
assistant = Agent("clock")
app = FastAPI()
logger = logging.getLogger("uvicorn.error")


@app.post("/visit")
async def visit(response: Response) -> None:
    """Stands in for a login: whoever holds this random cookie owns its chats."""
    response.set_cookie("visitor", uuid.uuid4().hex, httponly=True)


async def visitor(request: Request) -> str | None:
    return request.cookies.get("visitor")


async def save(request: Request, result: RunResult) -> None:
    logger.info("Chat %r used %s tokens", request.state.chat.chat_id, result.tokens)


app.mount("/chat", chat_app(assistant, owner=visitor, on_result=save))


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
