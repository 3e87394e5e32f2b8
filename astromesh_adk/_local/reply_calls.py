"""The tool calls of a model's reply, put together from the pieces of a stream."""

from typing import Any

import attrs
import msgspec

from astromesh_adk._core.ids import new_id
from astromesh_adk._core.json import DECODE_ERRORS
from astromesh_adk._local.provider_state import ProviderState

ID_LENGTH = 9  # Mistral takes no other
_NO_IDS = (None, "", "null")  # the last is the default in Mistral's API


class _Function(msgspec.Struct):
    name: str | None = None
    arguments: msgspec.Raw = msgspec.Raw(b"null")

    @property
    def text(self) -> str:
        """The arguments should be JSON inside a string, but some servers send the object."""
        raw = bytes(self.arguments)
        if raw.startswith(b'"'):
            return msgspec.json.decode(raw, type=str)
        return "" if raw == b"null" else raw.decode()


class _Piece(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    type: Any = None
    function: _Function | None = None


_decode_pieces = msgspec.json.Decoder(list[_Piece] | None).decode


@attrs.define
class ToolCall:
    id: str = ""
    name: str = ""
    pieces: list[str] = attrs.Factory(list)
    state: ProviderState = attrs.Factory(ProviderState)
    follows: "ToolCall | None" = None  # the call before it at the same index

    @property
    def text(self) -> str:
        """The arguments as the model wrote them."""
        return "".join(self.pieces).strip() or "{}"

    @property
    def arguments(self) -> Any:
        """The parsed arguments, or the model's text if that is not JSON."""
        try:
            return msgspec.json.decode(self.text)
        except DECODE_ERRORS:
            return self.text

    @property
    def is_complete(self) -> bool:
        closed = any(piece.rstrip().endswith("}") for piece in self.pieces[-2:])
        return closed and isinstance(self.arguments, dict)


class CallCollector:
    """Sorts pieces into calls.

    OpenAI gives each call an index and an id, and names it once. Other servers leave out the
    index or the id, send the id late, or repeat the name with every piece.

    Attributes:
        size: About how many bytes the calls hold.
    """

    def __init__(self) -> None:
        self.size = 0
        self._calls: list[ToolCall] = []
        self._open: dict[int | None, ToolCall] = {}

    def add(self, encoded: msgspec.Raw, whole: bool) -> None:
        """Takes the `tool_calls` of a whole message or of one delta."""
        pieces = _decode_pieces(encoded) or ()
        for piece, fields in zip(pieces, msgspec.json.decode(encoded) or (), strict=True):
            if whole:
                self._open.clear()
            call = self._add_piece(piece)
            self.size -= call.state.size
            for key in fields.keys() - _Piece.__struct_fields__:
                call.state.add(key, fields[key], in_pieces=False)
            self.size += call.state.size

    def finish(self) -> list[ToolCall]:
        """Returns the calls, each with an id of its own."""
        calls = [call for call in self._calls if not _is_echo(call)]
        taken = {""}
        for call in calls:
            if call.id in taken:
                call.id = new_id()[:ID_LENGTH]
            taken.add(call.id)
        return calls

    def _add_piece(self, piece: _Piece) -> ToolCall:
        function = piece.function or _Function()
        call_id = "" if piece.id in _NO_IDS else str(piece.id)
        name, text = function.name or "", function.text
        call = self._open.get(piece.index)
        if call is None or _starts_another(call, call_id, name):
            call = self._open[piece.index] = ToolCall(follows=call)
            self._calls.append(call)
            self.size += 64 + len(call_id)
        call.id = call.id or call_id
        if name and name != call.name:
            call.name += name
            self.size += len(name)
        if text:
            if call.pieces == ["{}"] and text.lstrip().startswith("{"):
                call.pieces.clear()  # a placeholder for the arguments that now follow
            call.pieces.append(text)
            self.size += len(text)
        return call


def _starts_another(call: ToolCall, call_id: str, name: str) -> bool:
    if call_id and call.id and call_id != call.id:
        return bool(name) or call.is_complete
    if not name or not call.name:
        return False
    if name != call.name:
        return bool(call.pieces) or not call.id  # or else it is the rest of the name
    is_placeholder = bool(call.id) and call.pieces == ["{}"]
    return call.is_complete and not is_placeholder


def _is_echo(call: ToolCall) -> bool:
    """Whether the call holds nothing, or only what the server had sent for the one before."""
    last = call.follows
    if last and call.name == last.name and call.id in ("", last.id):
        return not call.pieces or (bool(last.id) and call.text == last.text)
    return not (call.name or call.pieces)
