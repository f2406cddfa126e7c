"""Small files that decode to days of audio."""

import io
from fractions import Fraction

import av
import numpy as np

from tests.audio_fixtures import encode_audio

# Silence at 8 kbit/s and 8 kHz: 72 bytes and 72 ms.
SILENT_FRAME = b"\xff\xe3\x18\xc0".ljust(72, b"\0")


def make_long_mp3(hours):
    return SILENT_FRAME * round(hours * 3600 / 0.072)


def make_long_flac(hours, stated_hours, sample_rate=8000):
    """Return `hours` of silence whose header declares `stated_hours`, where 0 means unknown."""
    block_size, data = 65535, bytearray()
    stream_info_bits = sample_rate << 44 | 15 << 36 | round(stated_hours * 3600 * sample_rate)  # Mono, 16 bits.
    data += b"fLaC\x80\0\0\x22" + block_size.to_bytes(2) * 2 + bytes(6) + stream_info_bits.to_bytes(8) + bytes(16)
    for frame_index in range(max(1, round(hours * 3600 * sample_rate / block_size))):
        header = b"\xff\xf8\x70\x08" + chr(frame_index).encode() + (block_size - 1).to_bytes(2)
        frame = header + _compute_crc(header, 0x107, 8) + bytes(3)
        data += frame + _compute_crc(frame, 0x18005, 16)
    return bytes(data)


def make_long_opus(hours, stated_hours):
    """Return `hours` of empty 120 ms packets whose timestamps span `stated_hours`."""
    sink, packet_count = io.BytesIO(), round(hours * 3600 / 0.12)
    template_bytes = encode_audio(np.zeros(4800, np.float32), 48000, "ogg", "libopus")
    with av.open(io.BytesIO(template_bytes)) as template_container, av.open(sink, "w", "ogg") as output_container:
        stream = output_container.add_stream_from_template(template_container.streams.audio[0])
        for packet_index in range(packet_count):
            packet = av.Packet(b"\x1b\x02")
            packet.stream, packet.time_base = stream, Fraction(1, 48000)
            packet.pts = packet.dts = round(packet_index * stated_hours * 3600 * 48000 / packet_count)
            output_container.mux(packet)
    return sink.getvalue()


def _compute_crc(data, polynomial, bit_width):
    remainder = int.from_bytes(data) << bit_width
    while remainder >> bit_width:
        remainder ^= polynomial << remainder.bit_length() - bit_width - 1
    return remainder.to_bytes(bit_width // 8)
