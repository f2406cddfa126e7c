"""Size limits for request bodies."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

MAX_PUBLIC_BYTES = 64 << 10  # For routes without authentication.
MAX_DEFAULT_BYTES = 1 << 20
MAX_OPML_BYTES = 8 << 20  # Overcast's full export lists every episode that was played.
MAX_WORKER_BYTES = 64 << 20


def limit_body_size(scope: Scope, receive: Receive, is_public: bool) -> Receive:
    """Wrap `receive` to raise a 413 error that states the size limit, which Starlette's built-in error omits."""
    max_bytes = MAX_PUBLIC_BYTES if is_public else _get_max_bytes(scope["path"])
    declared_bytes, received_bytes = int(Headers(scope=scope).get("content-length", 0)), 0

    def check_size(byte_count: int) -> None:
        if byte_count > max_bytes:
            limit_text = f"{max_bytes >> 20} MB" if max_bytes >> 20 else f"{max_bytes >> 10} KB"
            raise HTTPException(413, f"The request body exceeds the limit of {limit_text}.")

    async def receive_message() -> Message:
        nonlocal received_bytes
        check_size(declared_bytes)
        message = await receive()
        check_size(received_bytes := received_bytes + len(message.get("body", b"")))
        return message

    # GET routes store no body, and a streaming audio response cannot send an error status after its headers.
    return receive if scope["method"] in ("GET", "HEAD") else receive_message


def _get_max_bytes(path: str) -> int:
    if path in ("/imports", "/ui/imports"):
        return MAX_OPML_BYTES
    return MAX_WORKER_BYTES if path.startswith("/work/") else MAX_DEFAULT_BYTES
