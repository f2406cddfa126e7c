"""The airplay report: each advertiser's air times, total duration and airing count."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import islice

from pydantic import BaseModel, Field

from skipcast.core.evidence import Kind
from skipcast.reporting.records import AiredAd, Programme


class Airing(BaseModel):
    time: datetime | None = Field(description="The broadcast time, or the episode's publication time.")
    advertiser: str | None
    kind: Kind
    seconds: float
    show: str
    title: str
    id: str = Field(description="The episode's id, or the recording's path.")
    start: float = Field(description="The start offset in the episode or recording, in seconds.")
    end: float


class Advertiser(BaseModel):
    name: str | None = Field(description="The advertiser's name, or null for ads with no identified sponsor.")
    airings: int
    seconds: float
    shows: int
    first: datetime | None
    last: datetime | None


class Totals(BaseModel):
    programmes: int = Field(description="The number of episodes or recordings, including those without ads.")
    duration: float
    advertisers: int = Field(description="The number of named advertisers.")
    airings: int
    seconds: float


class Airplay(BaseModel):
    totals: Totals
    advertisers: list[Advertiser] = Field(description="Sorted by descending airtime, with the null name last.")
    airings: list[Airing]
    notes: list[str] = []


def build_airplay_report(
    programmes: Sequence[Programme],
    time_zone: tzinfo | None = UTC,
    advertiser: str | None = None,
    limit: int | None = None,
) -> Airplay:
    """Build the report in `programmes` order. `limit` truncates lists, not totals. `time_zone=None` is local time."""
    report, airings = summarise_airplay(programmes, time_zone, advertiser, limit)
    report.airings = list(airings)
    return report


def summarise_airplay(
    programmes: Sequence[Programme],
    time_zone: tzinfo | None = UTC,
    advertiser: str | None = None,
    limit: int | None = None,
) -> tuple[Airplay, Iterator[Airing]]:
    """Return the report without its airings, and a lazy iterator over the airings."""
    programme_ads = [(programme, ad) for programme in programmes for ad in programme.ads]
    keys_by_sponsor = {name: _normalise_name(name) for name in {ad.sponsor for _, ad in programme_ads}}
    if advertiser:
        selected_key = _normalise_name(advertiser)
        programme_ads = [pair for pair in programme_ads if keys_by_sponsor[pair[1].sponsor] == selected_key]
    ads_by_key: defaultdict[str, list[tuple[Programme, AiredAd]]] = defaultdict(list)
    for pair in programme_ads:
        ads_by_key[keys_by_sponsor[pair[1].sponsor]].append(pair)
    seconds_by_key = {key: sum(ad.end - ad.start for _, ad in group) for key, group in ads_by_key.items()}
    ranked_keys = sorted(ads_by_key, key=lambda key: (not key, -seconds_by_key[key], key))
    totals = Totals(
        programmes=len(programmes),
        duration=round(sum(programme.duration for programme in programmes), 2),
        advertisers=len(ads_by_key) - ("" in ads_by_key),
        airings=len(programme_ads),
        seconds=round(sum(seconds_by_key.values()), 2),
    )
    advertisers = [_build_advertiser(ads_by_key[key], seconds_by_key[key], time_zone) for key in ranked_keys[:limit]]
    airings = (_build_airing(*pair, time_zone) for pair in islice(programme_ads, limit))
    return Airplay(totals=totals, advertisers=advertisers, airings=[]), airings


def _normalise_name(name: str | None) -> str:
    """Return a grouping key for `name`. Names extracted from transcripts vary in case and spacing."""
    return "".join(filter(str.isalnum, (name or "").casefold()))


def _build_advertiser(
    programme_ads: list[tuple[Programme, AiredAd]], total_seconds: float, time_zone: tzinfo | None
) -> Advertiser:
    timestamps = [timestamp for pair in programme_ads if (timestamp := _get_air_timestamp(*pair)) is not None]
    return Advertiser(
        name=Counter(ad.sponsor for _, ad in programme_ads).most_common(1)[0][0],
        airings=len(programme_ads),
        seconds=round(total_seconds, 2),
        shows=len({programme.show for programme, _ in programme_ads}),
        first=_convert_timestamp(min(timestamps, default=None), time_zone),
        last=_convert_timestamp(max(timestamps, default=None), time_zone),
    )


def _build_airing(programme: Programme, ad: AiredAd, time_zone: tzinfo | None) -> Airing:
    return Airing(
        time=_convert_timestamp(_get_air_timestamp(programme, ad), time_zone),
        advertiser=ad.sponsor,
        kind=ad.kind,
        seconds=round(ad.end - ad.start, 2),
        show=programme.show,
        title=programme.title,
        id=programme.id,
        start=ad.start,
        end=ad.end,
    )


def _get_air_timestamp(programme: Programme, ad: AiredAd) -> float | None:
    return None if programme.date is None else programme.date + ad.start * programme.is_broadcast


def _convert_timestamp(timestamp: float | None, time_zone: tzinfo | None) -> datetime | None:
    return None if timestamp is None else datetime.fromtimestamp(round(timestamp), UTC).astimezone(time_zone)
