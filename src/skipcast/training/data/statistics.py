"""Computes the analysis report from a corpus's labels."""

from collections.abc import Sequence
from pathlib import Path

from skipcast.reporting.records import AiredAd, Programme
from skipcast.reporting.statistics import Analysis, compute_ad_statistics
from skipcast.training.data import corpus


def analyse_corpus(corpus_paths: Sequence[Path]) -> Analysis:
    """Return the ad statistics of `corpus_paths`. Skip unreviewed episodes, which may have unlabelled ads."""
    episodes = corpus.read_episodes(corpus_paths)
    labelled_episodes = [episode for episode in episodes if episode.reviewed_ranges or episode.ads]
    analysis = compute_ad_statistics(list(map(_build_programme, labelled_episodes)))
    if partial_count := sum(not episode.is_fully_reviewed for episode in labelled_episodes):
        analysis.notes.append(
            f"{partial_count:,} of {len(labelled_episodes):,} episodes were only partially reviewed. Unreviewed text "
            "counts as show, so shares and counts are lower bounds, and positions are biased to the reviewed ranges."
        )
    if unreviewed_count := len(episodes) - len(labelled_episodes):
        analysis.notes.append(f"Unreviewed episodes excluded from the statistics: {unreviewed_count:,}.")
    return analysis


def _build_programme(episode: corpus.CorpusEpisode) -> Programme:
    sentences = episode.sentences
    ads = [AiredAd(sentences[ad.first].start, sentences[ad.last].end, ad.kind, ad.sponsor) for ad in episode.ads]
    return Programme(episode.id, episode.show, episode.id, episode.duration, sorted(ads, key=lambda ad: ad.start))
