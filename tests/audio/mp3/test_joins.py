from itertools import accumulate, pairwise

import numpy as np
import pytest

from skipcast.audio.cutting import cut_audio
from skipcast.audio.mp3.frame_parser import iter_frames
from skipcast.audio.mp3.joins import compute_crc16
from skipcast.core.spans import Span
from tests.audio_fixtures import decode_mp3, index_mp3, make_modulated_tone, make_mp3, render_edition

FORMATS = {
    "MPEG 1 mono": {},
    "MPEG 1 stereo": {"rate": 48000, "channels": 2, "bitrate": 128000},
    "MPEG 1 small frames": {"channels": 2, "bitrate": 32000},
    "MPEG 1 large frames": {"rate": 32000, "bitrate": 256000},
    "MPEG 1 VBR": {"channels": 2, "vbr": True},
    "MPEG 2 mono": {"rate": 22050, "bitrate": 32000},
    "MPEG 2 stereo": {"rate": 24000, "channels": 2, "bitrate": 48000},
    "MPEG 2.5 mono": {"rate": 8000, "bitrate": 16000},
    "MPEG 2.5 stereo": {"rate": 11025, "channels": 2, "bitrate": 24000},
}


def add_frame_crcs(mp3_bytes):
    """Repack `mp3_bytes` into CRC-protected frames of the next higher bitrate: FFmpeg writes no CRCs."""
    frames = list(iter_frames([mp3_bytes]))
    side_infos = [frame.data[4 : frame.header.payload_start] for frame in frames]
    payloads = [frame.data[frame.header.payload_start :] for frame in frames]
    reservoir_offsets = [
        int.from_bytes(side_info[:2]) >> (7 if frames[0].header.is_mpeg1 else 8) for side_info in side_infos
    ] + [0]
    main_data_offsets = np.array([0, *accumulate(map(len, payloads))]) - reservoir_offsets
    old_payload, new_payload, payload_sizes, prefixes = b"".join(payloads), b"", [], []
    for frame, side_info, (data_start, data_end) in zip(frames, side_infos, pairwise(main_data_offsets), strict=True):
        larger_header = next(
            header for header in frame.header.list_bitrate_variants() if header.bitrate > frame.header.bitrate
        )
        header_bytes = (larger_header.bits & ~0x10000 | frame.data[3]).to_bytes(4)
        prefixes.append(header_bytes + compute_crc16(header_bytes[2:] + side_info) + side_info)
        payload_sizes.append(larger_header.size - len(prefixes[-1]))
        new_payload += old_payload[data_start:data_end] + bytes(larger_header.size - 2 - frame.header.size)
    payload_ranges = pairwise([0, *accumulate(payload_sizes)])
    return b"".join(
        prefix + new_payload[start:stop] for prefix, (start, stop) in zip(prefixes, payload_ranges, strict=True)
    )


def cut_frames(index, start_frame, stop_frame):
    return render_edition(
        cut_audio(index, [Span(index.get_start_time(start_frame), index.get_start_time(stop_frame))]), index.path
    )


@pytest.mark.parametrize("transform", [bytes, add_frame_crcs], ids=["plain", "checksums"])
@pytest.mark.parametrize("encoder_options", FORMATS.values(), ids=FORMATS)
def test_kept_samples_are_unchanged_except_for_fade_in(tmp_path, encoder_options, transform):
    mp3_bytes = transform(make_mp3(3, **encoder_options))
    index, original_samples = index_mp3(tmp_path, mp3_bytes), decode_mp3(mp3_bytes)
    frame_length = len(original_samples) // index.frame_count
    for start_frame, stop_frame in [(0, 9), (10, 11), (10, 12), *((10, stop_frame) for stop_frame in range(20, 36, 3))]:
        edited_samples = decode_mp3(cut_frames(index, start_frame, stop_frame))
        expected_tail = original_samples[stop_frame * frame_length + 1152 :]
        np.testing.assert_array_equal(
            edited_samples[: start_frame * frame_length], original_samples[: start_frame * frame_length]
        )
        np.testing.assert_allclose(edited_samples[-len(expected_tail) :], expected_tail, atol=1e-6)


def test_join_avoids_amplitude_peak_of_byte_concatenation(tmp_path):
    quiet_samples = make_modulated_tone(2) / 50
    mp3_bytes = make_mp3(samples=np.concatenate([quiet_samples, quiet_samples]), bitrate=48000)
    index, original_peak = index_mp3(tmp_path, mp3_bytes), abs(decode_mp3(mp3_bytes)).max()
    cut_ranges = [(start_frame, start_frame + 61) for start_frame in range(20, 80, 2)]
    edited_peak = max(abs(decode_mp3(cut_frames(index, *frame_range))).max() for frame_range in cut_ranges)
    naive_joins = [
        mp3_bytes[: index.offsets[start_frame]] + mp3_bytes[index.offsets[stop_frame] :]
        for start_frame, stop_frame in cut_ranges
    ]
    assert edited_peak < 1.2 * original_peak
    assert max(abs(decode_mp3(joined_mp3, strict=False)).max() for joined_mp3 in naive_joins) > 2 * original_peak


def test_edition_contains_no_samples_from_cut_span(tmp_path):
    silence = np.zeros(44100, np.float32)
    index = index_mp3(tmp_path, make_mp3(samples=np.concatenate([silence, make_modulated_tone(1), silence])))
    edition = cut_audio(index, [Span(0.95, 2.1)])
    assert abs(decode_mp3(render_edition(edition, index.path))).max() < 1e-4
