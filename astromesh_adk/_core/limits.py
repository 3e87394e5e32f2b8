"""The limit on how much of a response or a stream is held in memory."""

from astromesh_adk.exceptions import RemoteError

DEFAULT_MAX_BYTES = 64 * 2**20


def too_large(url: str | None, what: str, limit: int) -> RemoteError:
    return RemoteError(f"{what} is over the limit of {limit:,} bytes (max_bytes)", url=url)
