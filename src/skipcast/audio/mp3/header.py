"""The four-byte header of a Layer III frame (ISO 11172-3 and 13818-3, section 2.4.2.3)."""

from dataclasses import dataclass
from itertools import chain, product, starmap

TICKS_PER_SECOND = 14_112_000  # Every MP3 sample rate divides it, so frame durations add up without rounding.
MAX_FRAME_BYTES = 1441

_MPEG1, _MPEG2, _MPEG25 = 3, 2, 0
_RATES_BY_VERSION = {_MPEG1: (44100, 48000, 32000), _MPEG2: (22050, 24000, 16000), _MPEG25: (11025, 12000, 8000)}
_MPEG1_KBPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KBPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MONO_MODE = 3
_LAYOUT_MASK = 0xFFFFFEC0  # The private, mode extension, copyright, original and emphasis bits do not affect layout.

SAMPLE_RATES = frozenset(chain.from_iterable(_RATES_BY_VERSION.values()))


@dataclass(frozen=True, slots=True)
class FrameHeader:
    """A frame consists of this header, an optional CRC, the side information and the payload."""

    bits: int
    is_mpeg1: bool
    has_crc: bool
    sample_rate: int
    channels: int
    bitrate: int
    sample_count: int
    ticks: int
    size: int
    side_info_size: int

    @property
    def payload_start(self) -> int:
        return 4 + 2 * self.has_crc + self.side_info_size

    def list_bitrate_variants(self) -> list[FrameHeader]:
        """Return the headers with this sample rate and channel mode, without CRC or padding, by ascending bitrate."""
        base_bits = self.bits & ~0xF200 | 0x10000
        return [_HEADERS_BY_BITS[base_bits | bitrate_index << 12] for bitrate_index in range(1, 15)]


def _build_header(
    version: int, no_crc: int, kbps_index: int, rate_index: int, padding_bytes: int, channel_mode: int
) -> FrameHeader:
    is_mpeg1, is_mono = version == _MPEG1, channel_mode == _MONO_MODE
    sample_rate = _RATES_BY_VERSION[version][rate_index]
    bitrate = 1000 * (_MPEG1_KBPS if is_mpeg1 else _MPEG2_KBPS)[kbps_index - 1]
    sample_count = 1152 if is_mpeg1 else 576
    return FrameHeader(
        bits=0xFFE20000
        | version << 19
        | no_crc << 16
        | kbps_index << 12
        | rate_index << 10
        | padding_bytes << 9
        | channel_mode << 6,
        is_mpeg1=is_mpeg1,
        has_crc=not no_crc,
        sample_rate=sample_rate,
        channels=1 if is_mono else 2,
        bitrate=bitrate,
        sample_count=sample_count,
        ticks=sample_count * TICKS_PER_SECOND // sample_rate,
        size=sample_count // 8 * bitrate // sample_rate + padding_bytes,
        side_info_size=(17 if is_mono else 32) if is_mpeg1 else (9 if is_mono else 17),
    )


_FIELD_COMBINATIONS = product(_RATES_BY_VERSION, range(2), range(1, 15), range(3), range(2), range(4))
_HEADERS_BY_BITS = {header.bits: header for header in starmap(_build_header, _FIELD_COMBINATIONS)}


def parse_header(data: bytes, position: int = 0) -> FrameHeader | None:
    return _HEADERS_BY_BITS.get(int.from_bytes(data[position : position + 4]) & _LAYOUT_MASK)
