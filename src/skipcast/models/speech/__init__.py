"""Transcribes speech into sentences whose boundaries fall in the pauses between words."""

from skipcast.models.speech.recogniser import Recogniser
from skipcast.models.speech.transcription import transcribe_stream

__all__ = ["Recogniser", "transcribe_stream"]
