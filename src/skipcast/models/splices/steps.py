"""Level steps that are unlikely within one recording. Each score is 1 at its threshold."""

from collections.abc import Iterator

import numpy as np

from skipcast.models.splices.levels import SILENCE_DBFS, Curve, compute_sliding_extreme

_PAUSE_TICKS = 7  # The minimum pause length. Rests in music are shorter.
_ATTACK_TICKS = 5
_PHRASE_TICKS = 30
_SIDE_TICKS = 100
_PEAK_SPACING_TICKS = 15
_RARE_SILENCE_TICKS = 750
LOOKBACK_TICKS = _RARE_SILENCE_TICKS + _PEAK_SPACING_TICKS
LOOKAHEAD_TICKS = _ATTACK_TICKS + _SIDE_TICKS + _PEAK_SPACING_TICKS

_CONTRAST_DB = 9
_MAX_MUSIC_FLUX_DB = 11  # Flux is the level minus its sustained component. Speech can be as low as 13 dB.
_SPEECH_RANGE_DB = 40  # The dynamic range of speech without background audio.
_GAIN_STEP_DB = 9
_TREBLE_STEP_DB = 25
_MUFFLED_TREBLE_DB = 50
_MAX_FLUX_CHANGE_DB = 4


def find_steps(levels: Curve) -> Iterator[tuple[int, float]]:
    """Yield (tick, strength) per step in `levels`, using LOOKBACK_TICKS and LOOKAHEAD_TICKS of context."""
    # A fall is a rise in the reversed levels.
    fall_scores = np.maximum(_score_rises(levels[:, ::-1]), 2 * _score_rare_silence(levels[0])[::-1])
    for scores in (_select_peaks(_score_rises(levels)), _select_peaks(fall_scores)[::-1]):
        yield from ((tick, min(1.0, float(scores[tick]) / 2)) for tick in np.flatnonzero(scores).tolist())


def _score_rises(levels: Curve) -> Curve:
    level, sustained_level, treble_level = levels
    pause_level, flux = _compute_max(level, 1 - _PAUSE_TICKS, _PAUSE_TICKS), level - sustained_level
    peak_before, peak_after = (_compute_max(level, offset, _SIDE_TICKS) for offset in (-_SIDE_TICKS, _ATTACK_TICKS))

    # Music or room noise starts abruptly or steps up, alone (onset) or under a voice (floor).
    onset_score = (_compute_min(level, _ATTACK_TICKS, _PHRASE_TICKS) - pause_level) / _CONTRAST_DB
    onset_score *= _compute_mean(flux, _ATTACK_TICKS, _PHRASE_TICKS) < _MAX_MUSIC_FLUX_DB
    floor_before = np.maximum(pause_level, peak_after - _SPEECH_RANGE_DB)
    floor_score = (_compute_min(level, _ATTACK_TICKS, _SIDE_TICKS) - floor_before) / _CONTRAST_DB

    # Speech that starts over background music also raises level and treble, so both sides must have similar flux.
    flux_before = _compute_mean(flux, -_SIDE_TICKS, _SIDE_TICKS)
    is_similar = np.abs(_compute_mean(flux, 1, _SIDE_TICKS) - flux_before) < _MAX_FLUX_CHANGE_DB
    gain_db = _compute_mean(level, 1, _SIDE_TICKS) - _compute_mean(level, -_SIDE_TICKS, _SIDE_TICKS)
    gain_step = np.minimum(gain_db, _compute_max(level, 1, _ATTACK_TICKS) - peak_before) / _GAIN_STEP_DB
    gain_step *= flux_before > _MAX_MUSIC_FLUX_DB
    treble_before = _compute_max(treble_level, -_SIDE_TICKS, _SIDE_TICKS)
    treble_step = (_compute_max(treble_level, 1, _ATTACK_TICKS) - treble_before) / _TREBLE_STEP_DB
    treble_step *= peak_before - treble_before > _MUFFLED_TREBLE_DB
    scores: Curve = np.nan_to_num(
        np.fmax.reduce([onset_score, floor_score, is_similar * gain_step, is_similar * treble_step])
    )
    return scores


def _score_rare_silence(level: Curve) -> Curve:
    """Score digital silence only after _RARE_SILENCE_TICKS of signal, because a noise gate zeroes every pause."""
    silence_mask = (_compute_max(level, 0, _PAUSE_TICKS) < SILENCE_DBFS + 1).astype(np.float32)
    silence_mask[np.isnan(level)] = np.nan
    is_rare = _compute_max(silence_mask, -_RARE_SILENCE_TICKS, _RARE_SILENCE_TICKS) == 0
    return np.asarray((silence_mask == 1) & is_rare, np.float32)


def _select_peaks(scores: Curve) -> Curve:
    max_before, max_after = (_compute_max(scores, offset, _PEAK_SPACING_TICKS) for offset in (-_PEAK_SPACING_TICKS, 1))
    return np.where((scores >= 1) & (scores >= max_before) & (scores > max_after), scores, 0)


def _compute_max(values: Curve, offset: int, window_size: int) -> Curve:
    return compute_sliding_extreme(np.maximum, _shift_curve(values, offset, window_size), window_size)


def _compute_min(values: Curve, offset: int, window_size: int) -> Curve:
    return compute_sliding_extreme(np.minimum, _shift_curve(values, offset, window_size), window_size)


def _compute_mean(values: Curve, offset: int, window_size: int) -> Curve:
    return np.convolve(
        _shift_curve(values, offset, window_size), np.full(window_size, 1 / window_size, np.float32), "valid"
    )


def _shift_curve(values: Curve, offset: int, window_size: int) -> Curve:
    """Shift `values`, padding with NaN, so that each tick's window of `window_size` starts `offset` ticks after it."""
    padding = np.full(abs(offset) + window_size, np.nan, np.float32)
    return np.concatenate([padding, values, padding])[len(padding) + offset :][: len(values) + window_size - 1]
