"""Encoder changes between MP3 frames, as in a file that was concatenated without re-encoding."""

from skipcast.audio.mp3.frame_parser import Mp3Frame
from skipcast.audio.mp3.header import TICKS_PER_SECOND

_STABLE_SECONDS = 2  # Required on both sides of a change of bitrate or stereo mode, which may vary per frame.
_FORMAT_MASK = ~0x200  # Every header bit except padding.


class EncoderChangeDetector:
    """Consumes every frame of an MP3, starting at the first frame."""

    def __init__(self) -> None:
        self._elapsed_ticks = self._change_tick = self._discontinuity_tick = 0
        self._previous_frame: Mp3Frame | None = None
        self._was_stable = False

    def add_frame(self, frame: Mp3Frame) -> float | None:
        """Return the time in seconds of a change that `frame` confirms, up to about _STABLE_SECONDS earlier."""
        previous_frame, self._previous_frame = self._previous_frame or frame, frame
        current_tick, previous_header, header = self._elapsed_ticks, previous_frame.header, frame.header
        self._elapsed_ticks += header.ticks
        is_stable = current_tick - self._change_tick >= _STABLE_SECONDS * TICKS_PER_SECOND
        # The frame parser skips tags and header frames, so they appear as a gap.
        has_gap = frame.offset > previous_frame.offset + previous_header.size
        if has_gap or previous_header.sample_rate != header.sample_rate or previous_header.channels != header.channels:
            # A corrupt file may have a gap after every few frames.
            is_isolated = current_tick - self._discontinuity_tick >= _STABLE_SECONDS * TICKS_PER_SECOND
            self._discontinuity_tick, self._change_tick, self._was_stable = current_tick, current_tick, False
            return current_tick / TICKS_PER_SECOND if is_isolated else None
        if (previous_header.bits ^ header.bits) & _FORMAT_MASK:
            self._change_tick, self._was_stable = current_tick, is_stable
        elif self._was_stable and is_stable:
            self._was_stable = False
            return self._change_tick / TICKS_PER_SECOND
        return None
