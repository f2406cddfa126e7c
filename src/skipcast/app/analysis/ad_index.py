"""Indexes each episode's ads and sponsors, so that report requests decode no evidence."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from skipcast.app.originals.repository import OriginalRepository
from skipcast.app.originals.state import Original
from skipcast.app.runtime.errors import require_resource
from skipcast.app.store import Store
from skipcast.app.store.airings import AiringRow, AiringSettings
from skipcast.core.settings import Settings
from skipcast.entities.sponsors import assign_sponsors
from skipcast.reporting.airplay import Airplay, build_airplay_report, summarise_airplay
from skipcast.reporting.formats import stream_csv, stream_json
from skipcast.reporting.records import Programme, select_aired_ads
from skipcast.reporting.statistics import Analysis, compute_ad_statistics

BATCH_EPISODE_COUNT = 20  # The backlog is queried again after each batch, so newer episodes have priority.
EPISODE_DELAY_SECONDS = 0.05  # Keeps a backlog from starving audio requests on the event loop.
SECONDS_PER_DAY = 86_400

EMPTY_AS_NONE = BeforeValidator(lambda value: value or None)  # A form submits an unset field as "".

# Without this cache, parsing the rows and garbage-collecting the previous parse take half of a report's time.
_parse_programme = lru_cache(5000)(AiringRow.to_programme)


class Selection(BaseModel):
    feed: Annotated[str | None, EMPTY_AS_NONE] = Field(None, description="A feed's id.")
    since: Annotated[date | None, EMPTY_AS_NONE] = Field(None, description="Earliest publication date, in UTC.")
    until: Annotated[date | None, EMPTY_AS_NONE] = Field(None, description="Latest publication date, inclusive.")


class AirplaySelection(Selection):
    advertiser: Annotated[str | None, EMPTY_AS_NONE] = None
    limit: int | None = Field(None, ge=1, le=10**9, description="Maximum list length. Totals are unaffected.")


class AdIndex:
    def __init__(self, settings: Settings, store: Store, originals: OriginalRepository) -> None:
        self._settings, self._store, self._originals = settings, store, originals
        self._version = version("skipcast")

    async def build_airplay(self, selection: AirplaySelection) -> Airplay:
        programmes, notes = await self._read_programmes(selection)
        report = await asyncio.to_thread(
            build_airplay_report, programmes, advertiser=selection.advertiser, limit=selection.limit
        )
        report.notes += notes
        return report

    async def stream_airplay(self, selection: AirplaySelection, suffix: str) -> Iterator[str]:
        """Return the report in chunks, as CSV if `suffix` is ".csv" and otherwise JSON. Output can exceed 100 MB."""
        programmes, notes = await self._read_programmes(selection)
        summarise_programmes = partial(summarise_airplay, advertiser=selection.advertiser, limit=selection.limit)
        report, airings = await asyncio.to_thread(summarise_programmes, programmes)
        report.notes += notes
        return stream_csv(airings) if suffix == ".csv" else stream_json(report, airings)

    async def build_analysis(self, selection: Selection) -> Analysis:
        programmes, notes = await self._read_programmes(selection)
        report = await asyncio.to_thread(compute_ad_statistics, programmes)
        report.notes += notes
        return report

    async def update_outdated_episodes(self) -> None:
        while episode_ids := self._store.airings.list_outdated_ids(self.build_index_key()):
            for episode_id in episode_ids[:BATCH_EPISODE_COUNT]:
                if original := await self._originals.load_original(episode_id):
                    await self._update_episode(original)
                else:
                    self._originals.remove_orphans()
                await asyncio.sleep(EPISODE_DELAY_SECONDS)

    async def _update_episode(self, original: Original) -> None:
        index_key, ads = self.build_index_key(), original.decoder.ads
        sentences = await self._originals.get_sentences(original.id)
        named_ads = await asyncio.to_thread(assign_sponsors, ads, sentences, self._settings.advertisers)
        if await self._originals.load_original(original.episode_id) is original and ads == original.decoder.ads:
            self._store.airings.save_airings(
                original.episode_id, index_key, original.decoder.analysed_until, select_aired_ads(named_ads)
            )

    async def _read_programmes(self, selection: Selection) -> tuple[list[Programme], list[str]]:
        """Return the selected episodes, and a note if the index is not up to date."""
        if selection.feed:
            require_resource(self._store.feeds.get_feed(selection.feed), "feed")
        start_timestamp = _to_utc_timestamp(selection.since) if selection.since else None
        end_timestamp = _to_utc_timestamp(selection.until) + SECONDS_PER_DAY if selection.until else None
        outdated_count = len(self._store.airings.list_outdated_ids(self.build_index_key()))
        notes = [f"Episodes whose ads are not yet indexed: {outdated_count:,}."] if outdated_count else []
        rows = await self._store.run_query_in_thread(
            lambda store: store.airings.list_rows(selection.feed, start_timestamp, end_timestamp)
        )
        return await asyncio.to_thread(list, map(_parse_programme, rows)), notes

    def build_index_key(self) -> AiringSettings:
        advertisers_path = self._settings.advertisers
        mtime_ns = advertisers_path and advertisers_path.is_file() and advertisers_path.stat().st_mtime_ns
        return AiringSettings(self._settings.mtbfp, f"{self._version} {mtime_ns}")


def _to_utc_timestamp(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()
