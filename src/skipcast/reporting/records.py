"""The input records of all reports."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from skipcast.core.evidence import Kind
from skipcast.core.result import Ad
from skipcast.detection.overrides import RESTORED_REASON


class AiredAd(NamedTuple):
    start: float
    end: float
    kind: Kind
    sponsor: str | None


class Programme(NamedTuple):
    """An episode or a radio recording, with its ads in order."""

    id: str
    show: str
    title: str
    duration: float
    ads: Sequence[AiredAd]
    date: float | None = None  # Unix time of publication, or of the start of the recording.
    is_broadcast: bool = False  # If true, an ad aired at `date + ad.start`; otherwise at `date`.


def select_aired_ads(ads: Iterable[Ad]) -> list[AiredAd]:
    """Return all of `ads`, cut or not, except ads restored by a correction."""
    return [AiredAd(ad.start, ad.end, ad.kind, ad.sponsor) for ad in ads if ad.reason != RESTORED_REASON]
