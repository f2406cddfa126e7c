from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipcast.app.rss import Item, match_episodes

DAY_SECONDS = 86400.0


def build_episode(episode_number, **overrides):
    url = f"https://cdn.example/show/{episode_number}.mp3"
    default_item = Item(
        f"g{episode_number}",
        f"Part {episode_number}",
        episode_number * DAY_SECONDS,
        url,
        "audio/mpeg",
        None,
        600.0 * episode_number,
        False,
    )
    return replace(default_item, **overrides)


@pytest.mark.parametrize("guid_override", [{}, {"guid": ""}, {"guid": "same"}], ids=["unique", "absent", "repeated"])
@pytest.mark.parametrize(
    "changed_fields",
    [
        {},
        {"title": "Edited"},
        {"published": 9 * DAY_SECONDS},
        {"duration": 999.0},
        {"url": "https://cdn.example/show/1.mp3?token=2"},
        {"url": "https://t.example/redirect.mp3/cdn.example/show/1.mp3", "title": "Edited"},
        {"url": "https://cdn.example/a8f3/1.mp3", "title": "Edited"},
        {"url": "https://cdn.example/a8f3.mp3"},
        {"guid": "migrated", "url": "https://new.example/1.mp3"},
    ],
    ids=str,
)
def test_matches_episode_after_field_change(guid_override, changed_fields):
    known_items = {"a": build_episode(1, **guid_override), "b": build_episode(2, **guid_override)}
    items = [
        build_episode(3, **guid_override),
        build_episode(2, **guid_override),
        build_episode(1, **guid_override | changed_fields),
    ]
    assert match_episodes(known_items, items) == [None, "b", "a"]


def test_distinguishes_episodes_with_same_guid():
    first_item, duplicate_item = build_episode(1), build_episode(2, guid="g1")
    assert match_episodes({"a": first_item}, [duplicate_item, first_item]) == [None, "a"]
    assert match_episodes({"a": first_item}, [duplicate_item]) == [None]
    assert match_episodes({"a": first_item, "b": duplicate_item}, [replace(duplicate_item, title="Edited")]) == ["b"]


def test_exact_duplicates_keep_distinct_ids():
    assert match_episodes({"a": build_episode(1), "b": build_episode(1)}, [build_episode(1)] * 3) == ["a", "b", None]


def test_matches_undated_episodes():
    known_items = {"a": build_episode(1, guid="", published=None), "b": build_episode(2, guid="", published=None)}
    items = [replace(known_items["a"], url="https://cdn.example/a8f3/1.mp3"), replace(known_items["b"], title="Edited")]
    assert match_episodes(known_items, items) == ["a", "b"]


@pytest.mark.parametrize(
    "changed_fields",
    [
        {"published": 2 * DAY_SECONDS},
        {"published": 2 * DAY_SECONDS, "title": "Tuesday"},
        {"published": 2 * DAY_SECONDS, "url": "https://cdn.example/show/2.mp3"},
        {"title": "Later that day", "url": "https://cdn.example/show/2.mp3", "duration": 900.0},
        {"guid": "g2", "url": "https://cdn.example/show/2.mp3"},
        {"guid": "g2", "title": "Later that day", "url": "https://cdn.example/show/1.mp3?id=2"},
    ],
    ids=str,
)
def test_replacement_in_single_item_feed_is_new_episode(changed_fields):
    assert match_episodes({"a": build_episode(1)}, [build_episode(1, **changed_fields)]) == [None]


def test_ignores_positional_guids():
    known_items = {"a": build_episode(1, guid="2"), "b": build_episode(2, guid="1")}
    assert match_episodes(known_items, [build_episode(3, guid="1"), build_episode(2, guid="2")]) == [None, "b"]


@settings(deadline=None, database=None)
@given(
    old_numbers=st.sets(st.integers(1, 8)),
    new_numbers=st.sets(st.integers(1, 8)),
    guid_template=st.sampled_from(["{n}", "", "same", "{poll}-{n}"]),
    title_template=st.sampled_from(["News", "Part {n}"]),
    path_template=st.sampled_from(["{n}.mp3?t={poll}", "{poll}/{n}.mp3", "{n}/audio.mp3", "get?e={n}&sig={poll}"]),
)
def test_matches_across_guid_title_and_url_schemes(
    old_numbers, new_numbers, guid_template, title_template, path_template
):
    def build_polled_item(episode_number, poll_id):
        field_templates = {
            "guid": guid_template,
            "title": title_template,
            "url": f"https://cdn.example/{path_template}",
        }
        return build_episode(
            episode_number,
            duration=300.0,
            **{key: template.format(n=episode_number, poll=poll_id) for key, template in field_templates.items()},
        )

    matched_ids = match_episodes(
        {str(number): build_polled_item(number, "x") for number in old_numbers},
        [build_polled_item(number, "y") for number in new_numbers],
    )
    assert matched_ids == [str(number) if number in old_numbers else None for number in new_numbers]
