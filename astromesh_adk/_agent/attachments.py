"""Images and PDFs that go with a query, as the content parts of an OpenAI-style message."""

import binascii
import os
import re
from collections.abc import Iterable
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from astromesh_adk._core.checks import require_text
from astromesh_adk.exceptions import ConfigurationError

Attachment: TypeAlias = str | os.PathLike[str] | bytes
"""An image or a PDF: its path, its bytes, or the URL of an image."""
ContentPart: TypeAlias = dict[str, Any]

MAX_ATTACHED_BYTES = 20 * 2**20

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    "application/pdf": rb"(?s).{0,1024}?%PDF-",  # readers allow bytes before the header
}


def content_parts(attachments: Iterable[Attachment]) -> tuple[ContentPart, ...]:
    """Reads and checks each attachment. A URL is passed on to the model, and never fetched."""
    if isinstance(attachments, str | bytes | os.PathLike) or not isinstance(attachments, Iterable):
        raise ConfigurationError("attachments takes a list of paths, bytes or URLs")
    parts = []
    room = MAX_ATTACHED_BYTES
    for index, attachment in enumerate(attachments):
        name = f"attachments[{index}]"
        if isinstance(attachment, str) and re.match(r"(?i)\s*https?://", attachment):
            parts.append(_linked(require_text(attachment, name).strip(), name))
            continue
        data = _read(attachment, name, room + 1)
        if (room := room - len(data)) < 0:
            raise ConfigurationError(
                f"{name} takes the attachments over their limit of {MAX_ATTACHED_BYTES:,} bytes"
            )
        is_file = isinstance(attachment, str | os.PathLike) and not _is_data_url(attachment)
        parts.append(_embedded(data, name, os.path.basename(attachment) if is_file else None))
    return tuple(parts)


def from_base64(text: str) -> bytes:
    """Allows line breaks. Any other stray character raises, as skipping it would garble a file."""
    return binascii.a2b_base64("".join(text.split()), strict_mode=True)


def _is_data_url(attachment: object) -> bool:
    return isinstance(attachment, str) and attachment[:5].lower() == "data:"


def _read(attachment: Any, name: str, most: int) -> bytes:
    if isinstance(attachment, bytes | bytearray | memoryview):
        return bytes(attachment[:most])
    if not isinstance(attachment, str | os.PathLike):
        raise ConfigurationError(
            f"{name} must be a path, bytes or a URL, not {type(attachment).__name__}"
        )
    try:
        if _is_data_url(attachment):
            return from_base64(str(attachment).partition(";base64,")[2])
        with open(os.path.expanduser(attachment), "rb") as file:
            return file.read(most)
    except (OSError, ValueError) as error:
        raise ConfigurationError(f"{name} cannot be read: {str(error)[:200]}") from None


def _linked(url: str, name: str) -> ContentPart:
    try:
        path = urlsplit(url).path
    except ValueError:
        raise ConfigurationError(f"{name} is a malformed URL") from None
    if path.lower().endswith(".pdf"):
        raise ConfigurationError(
            f"{name} links to a PDF, and a chat model follows links to images only: "
            "download it, and pass its bytes"
        )
    return {"type": "image_url", "image_url": {"url": url}}


def _embedded(data: bytes, name: str, filename: Any) -> ContentPart:
    media_type = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)
    if media_type is None:
        raise ConfigurationError(f"{name} is not a PNG, JPEG, GIF or WebP image, or a PDF")
    url = f"data:{media_type};base64,{binascii.b2a_base64(data, newline=False).decode()}"
    if media_type == "application/pdf":
        return {"type": "file", "file": {"filename": filename or "document.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}
