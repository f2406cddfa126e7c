import json

import pytest

from skipcast.core.errors import TranscriptError
from skipcast.training.data import corpus
from skipcast.training.data.asr_noise import AsrNoise
from skipcast.training.data.corpus import CorpusLabel
from tests.paths import ROOT, SHARED
from tests.speech import SCRIPT

EXTRAS_DIRECTORY = ROOT / "training"


def write_jsonl(path, *records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_corrections_replace_labels_in_reviewed_ranges(tmp_path):
    write_jsonl(
        tmp_path / "labels/a.jsonl", {"id": SCRIPT["id"], "reviewed": [[10, 25]], "ads": [[14, 19, "promo", "X"]]}
    )
    [episode] = corpus.read_episodes(
        [write_jsonl(tmp_path / "corpus.jsonl", SCRIPT | {"reviewed": [[0, 5]]})], tmp_path
    )
    assert episode.ads == [CorpusLabel(0, 4, "spot", "Bright Harbor"), CorpusLabel(14, 19, "promo", "X")]
    assert not episode.is_fully_reviewed


@pytest.mark.parametrize(
    ("field_overrides", "message"),
    [({"duration": "invalid"}, "line 2: duration"), ({"ads": [{"first": 1, "last": 99, "kind": "host"}]}, "1 to 99")],
)
def test_invalid_episode_error_names_the_cause(tmp_path, field_overrides, message):
    with pytest.raises(TranscriptError, match=message):
        corpus.read_episodes([write_jsonl(tmp_path / "corpus.jsonl", SCRIPT, SCRIPT | field_overrides)])


def test_asr_noise_changes_words_and_keeps_times(tmp_path):
    [episode] = corpus.read_episodes([write_jsonl(tmp_path / "corpus.jsonl", SCRIPT)])
    noise = AsrNoise(sentence.text for sentence in episode.sentences)
    noisy_episode = noise.corrupt_episode(episode)
    assert noisy_episode == noise.corrupt_episode(episode)
    assert [sentence[:2] for sentence in noisy_episode.sentences] == [sentence[:2] for sentence in episode.sentences]
    original_words, noisy_words = (
        " ".join(s.text for s in e.sentences).lower().split() for e in (episode, noisy_episode)
    )
    assert 0.7 < len(set(original_words) & set(noisy_words)) / len(set(original_words)) < 1


@pytest.mark.skipif(not SHARED.exists(), reason="no shared/ directory beside the repository")
def test_holdout_shows_are_fully_reviewed_and_disjoint_from_dev():
    holdout_shows = corpus.read_holdout_shows(EXTRAS_DIRECTORY)
    episodes = [
        e for e in corpus.read_episodes([SHARED / "corpus/train.jsonl.gz"], EXTRAS_DIRECTORY) if e.show in holdout_shows
    ]
    assert {episode.show for episode in episodes} == holdout_shows
    assert all(episode.is_fully_reviewed for episode in episodes)
    assert not holdout_shows & {episode.show for episode in corpus.read_episodes([SHARED / "corpus/dev.jsonl.gz"])}
    kinds = {
        passage.kind for transcript in corpus.read_synthetic_transcripts(EXTRAS_DIRECTORY) for passage in transcript
    }
    assert kinds >= {"host", "spot", "promo", "show"}
