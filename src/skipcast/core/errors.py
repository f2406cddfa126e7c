"""Errors that a listener or an operator can fix. Any other exception is a bug and is not wrapped."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


class SkipcastError(Exception):
    """The base class. The message is a sentence for the user; the technical cause is chained."""


class FeedError(SkipcastError):
    """The document is not a podcast feed."""


class FetchError(SkipcastError):
    """A host was unreachable, was blocked by the address policy, or sent a bad response."""

    def __init__(self, message: str, retry_after: float = 0, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # Minimum seconds before a retry.
        self.retry_after_seconds = retry_after_seconds  # The response's Retry-After header.


class LimitError(FetchError):
    """The input exceeds a documented limit."""

    def __init__(self, message: str) -> None:
        super().__init__(message, retry_after=math.inf)


class BusyError(SkipcastError):
    """A token has reached its job limit."""


class StorageFullError(SkipcastError):
    """The disk or its quota is full of audio that cannot be evicted."""


class AudioError(SkipcastError):
    """The bytes are not decodable audio."""


class TranscriptError(SkipcastError):
    """A transcript, corpus or label file cannot be read."""


class ModelError(SkipcastError):
    """A model cannot be downloaded or loaded."""


def format_first_error(errors: Sequence[Mapping[str, Any]]) -> str:
    """Format pydantic's first error as `location: message`. Omit the value, which may be a secret."""
    return ": ".join(filter(None, [".".join(map(str, errors[0]["loc"])), errors[0]["msg"]]))
