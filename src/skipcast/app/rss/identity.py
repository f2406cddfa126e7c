"""Match a feed's items to the episodes known from earlier polls.

No field is reliable alone: publishers repeat guids, rotate URLs, edit titles, and overwrite `latest.mp3`.
An ambiguous item counts as new, which causes a download. A false match would play the wrong episode.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from skipcast.app.rss import urls
from skipcast.app.rss.credentials import Credentials
from skipcast.app.rss.model import Item

# Inserted ads change an episode's size by a few percent between polls.
_SIZE_TOLERANCE = 0.05


def _get_size_pairs(old_item: Item, new_item: Item) -> list[tuple[float, float]]:
    return [
        (old_size, new_size)
        for old_size, new_size in ((old_item.duration, new_item.duration), (old_item.length, new_item.length))
        if old_size and new_size
    ]


def has_similar_size(old_item: Item, new_item: Item) -> bool:
    return all(
        math.isclose(old_size, new_size, rel_tol=_SIZE_TOLERANCE)
        for old_size, new_size in _get_size_pairs(old_item, new_item)[:1]
    )


def _has_no_size_change(old_item: Item, new_item: Item) -> bool:
    return all(old_size == new_size for old_size, new_size in _get_size_pairs(old_item, new_item))


def _has_equal_size(old_item: Item, new_item: Item) -> bool:
    return bool(_get_size_pairs(old_item, new_item)) and _has_no_size_change(old_item, new_item)


def _has_date_or_no_size_change(old_item: Item, new_item: Item) -> bool:
    return new_item.published is not None or _has_no_size_change(old_item, new_item)


class _MatchRule(NamedTuple):
    """Matches two items that uniquely share the space-separated `feature_names` and pass `size_check`."""

    feature_names: str
    size_check: Callable[[Item, Item], bool]
    requires_multiple_items: bool = False  # A single-item feed may reuse every field for each new episode.


_EXACT_RULE = _MatchRule("guid url title optional_date", _has_date_or_no_size_change)
_RULES = (
    _EXACT_RULE,
    _MatchRule("guid file_key title optional_date", _has_date_or_no_size_change),
    _MatchRule("unique_guid file_name optional_date", _has_date_or_no_size_change),
    _MatchRule("file_name title date", has_similar_size),
    _MatchRule("guid unique_file_key optional_date", has_similar_size),
    _MatchRule("guid unique_title_date", has_similar_size),
    _MatchRule("unique_guid date", has_similar_size),
    _MatchRule("unique_file_name date", _has_equal_size),
    _MatchRule("file_name unique_title optional_date", _has_no_size_change, requires_multiple_items=True),
    _MatchRule("unique_guid unique_title optional_date", _has_no_size_change, requires_multiple_items=True),
    _MatchRule("unique_file_key title", _has_no_size_change, requires_multiple_items=True),
    _MatchRule("unique_guid unique_file_key", _has_equal_size, requires_multiple_items=True),
    _MatchRule("unique_title_date", has_similar_size, requires_multiple_items=True),  # A move to another host.
)


def match_episodes(known_items: Mapping[str, Item], items: Sequence[Item]) -> list[str | None]:
    """Return the id in `known_items` that each of `items` matches, or None for a new item. No id is returned twice."""
    known_ids, old_items = list(known_items), list(known_items.values())
    old_features, new_features = _compute_features(old_items), _compute_features(items)
    matched_ids: list[str | None] = [None] * len(items)
    for rule in _RULES:
        if not new_features or (rule.requires_multiple_items and len(items) < 2):
            continue
        old_groups = _group_by_rule(old_features, rule)
        for key, new_indices in _group_by_rule(new_features, rule).items():
            old_indices = old_groups.get(key, [])
            if rule is not _EXACT_RULE and (len(new_indices), len(old_indices)) != (1, 1):
                continue
            for old_index, new_index in zip(old_indices, new_indices, strict=False):
                if rule.size_check(old_items[old_index], items[new_index]):
                    matched_ids[new_index] = known_ids[old_index]
                    del old_features[old_index], new_features[new_index]
    return matched_ids


def _compute_features(items: Sequence[Item]) -> dict[int, dict[str, Hashable]]:
    """Map each index in `items` to its features. A feature is None if missing, or if `unique_` and duplicated."""
    feature_rows: list[dict[str, Hashable]] = [
        {
            "guid": item.guid,
            "url": item.url,
            "file_key": (file_key := urls.get_file_key(item.url)),
            "file_name": urls.get_file_name(file_key),
            "title": item.title,
            "date": item.published,
            "optional_date": "undated" if item.published is None else item.published,
            "title_date": (item.title, item.published) if item.title and item.published else None,
        }
        for item in items
    ]
    for feature_name in ("guid", "file_key", "file_name", "title", "title_date"):
        value_counts = Counter(row[feature_name] for row in feature_rows)
        for row in feature_rows:
            value = row[feature_name]
            row[f"unique_{feature_name}"] = value if value and value_counts[value] == 1 else None
    return dict(enumerate(feature_rows))


def _group_by_rule(feature_rows: dict[int, dict[str, Hashable]], rule: _MatchRule) -> dict[Hashable, list[int]]:
    indices_by_key: dict[Hashable, list[int]] = defaultdict(list)
    feature_names = rule.feature_names.split()
    for index, row in feature_rows.items():
        key = tuple(row[feature_name] for feature_name in feature_names)
        if None not in key:
            indices_by_key[key].append(index)
    return indices_by_key


def get_public_guid(item: Item, feed_url: str) -> str:
    """Return `item.guid`, or `item.url` if the guid is empty. Hash a value that could leak credentials."""
    guid = item.guid or item.url
    credentials = Credentials.from_url(feed_url, trust_ids=bool(item.guid))
    # A private feed may sign its enclosure URLs with tokens that are not in the feed's URL.
    may_be_signed = credentials.is_private and guid == item.url
    return hash_guid(guid, credentials) if may_be_signed or credentials.matches_text(guid) else guid


def hash_guid(guid: str, credentials: Credentials) -> str:
    # Redact first, so that the hash cannot be used to verify password guesses.
    return hashlib.sha256(credentials.redact_text(guid).encode()).hexdigest()[:32]
