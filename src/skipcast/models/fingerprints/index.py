"""An index of stored recordings, sharded so that a small update is fast at any size."""

import math
from collections.abc import Collection, Iterator, Mapping

from skipcast.core.fingerprint import TICK_SECONDS
from skipcast.models.fingerprints.extractor import Words, unpack_words
from skipcast.models.fingerprints.shard import IndexShard, MatchCandidate

MAX_SPOT_SECONDS = 300.0  # A longer recording is treated as a whole episode.
# A stride is the tick interval between indexed words. A short recording yields few hits, so its stride is 1.
_MAX_SECONDS_BY_STRIDE = {1: 20.0, 2: MAX_SPOT_SECONDS, 4: math.inf}
_SHARD_TICKS = 1_500_000  # Bounds the time and memory of one rebuild.
_MIN_LIVE_RATIO = 0.8  # A shard with a smaller fraction of live words is rebuilt.


def exceeds_spot_duration(words: Words) -> bool:
    return len(words) * TICK_SECONDS > MAX_SPOT_SECONDS


class FingerprintIndex:
    def __init__(self) -> None:
        self._shards: dict[int, list[IndexShard]] = {stride: [] for stride in _MAX_SECONDS_BY_STRIDE}

    @property
    def recording_ids(self) -> set[int]:
        return {recording_id for shard in self._list_shards() for recording_id in shard.recordings}

    def update_recordings(self, added_fingerprints: Mapping[int, bytes], keep_ids: Collection[int]) -> None:
        """Index `added_fingerprints`, and remove every other recording that is not in `keep_ids`."""
        live_ids = {*keep_ids, *added_fingerprints}
        for shard in self._list_shards():
            shard.retain_recordings(live_ids)
        indexed_ids = self.recording_ids
        new_recordings = {
            recording_id: unpack_words(words)
            for recording_id, words in added_fingerprints.items()
            if recording_id not in indexed_ids
        }
        for stride in _MAX_SECONDS_BY_STRIDE:
            self._add_recordings(
                {recording_id: words for recording_id, words in new_recordings.items() if _get_stride(words) == stride},
                stride,
            )

    def find_candidates(self, query_words: Words) -> list[MatchCandidate]:
        candidates = [candidate for shard in self._list_shards() for candidate in shard.find_candidates(query_words)]
        return sorted(candidates, key=lambda candidate: (-candidate.vote_count, -candidate.recording_id))

    def _list_shards(self) -> list[IndexShard]:
        return [shard for shards in self._shards.values() for shard in shards]

    def _add_recordings(self, recordings: dict[int, Words], stride: int) -> None:
        shards = self._shards[stride] = [shard for shard in self._shards[stride] if shard.recordings]
        for batch in _iter_batches(recordings):
            # Rebuild one sparse shard per batch, because shards of the same age become sparse together.
            if sparse_shard := next(
                (shard for shard in shards if shard.live_word_count < _MIN_LIVE_RATIO * shard.word_count), None
            ):
                shards.remove(sparse_shard)
                batch |= sparse_shard.recordings
            # Small shards merge as in a binary counter, which keeps the shard count low and most merges cheap.
            word_count = sum(map(len, batch.values()))
            shards.sort(key=lambda shard: -shard.live_word_count)
            while shards and shards[-1].live_word_count <= min(2 * word_count, _SHARD_TICKS - word_count):
                word_count += shards[-1].live_word_count
                batch |= shards.pop().recordings
            if batch:
                shards.append(IndexShard(batch, stride))


def _get_stride(words: Words) -> int:
    return next(
        stride for stride, max_seconds in _MAX_SECONDS_BY_STRIDE.items() if len(words) * TICK_SECONDS <= max_seconds
    )


def _iter_batches(recordings: dict[int, Words]) -> Iterator[dict[int, Words]]:
    """Yield `recordings` in batches of about _SHARD_TICKS words. The last batch may be empty."""
    batch: dict[int, Words] = {}
    word_count = 0
    for recording_id, words in recordings.items():
        batch[recording_id] = words
        word_count += len(words)
        if word_count >= _SHARD_TICKS:
            yield batch
            batch, word_count = {}, 0
    yield batch
