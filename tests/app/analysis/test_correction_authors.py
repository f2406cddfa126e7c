"""A correction made through a review link is private until the operator approves it."""

import pytest

from skipcast.core.evidence import FingerprintMatch
from skipcast.detection.decoder import Decoder, Policy
from tests.audio_fixtures import assert_cuts_applied, encode_joined_mp3, make_episode_mp3, make_random_music
from tests.scripted_worker import FingerprintingWorker, make_evidence_batch


@pytest.fixture
def episode(proxy, host, worker):
    """The default listener's view of an episode with a host-read ad, to which "guest" also subscribes."""
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60, ads=[(30, 44)])
    proxy.subscribe_to_feed(host.url + "/feed.xml", listener="guest")
    return episode


def list_corrections(proxy, episode):
    return proxy.get(f"/episodes/{episode['id']}/corrections").json()["corrections"]


def post_review_mark(proxy, episode, start, end):
    """Mark an ad through the review link of "guest", and return the correction's id."""
    review_url = proxy.reload_episode(episode, listener="guest")["review_url"]
    response = proxy.listener.post(f"{review_url}/corrections", data={"action": "mark", "start": start, "end": end})
    assert response.status_code == 303
    return list_corrections(proxy, episode)[-1]["id"]


def list_cuts(proxy, episode, **params):
    ads = proxy.get(f"/episodes/{episode['id']}/ads", params=params).json()["ads"]
    return [(round(ad["start"]), round(ad["end"])) for ad in ads if ad["cut"]]


def assert_edition_cuts(proxy, episode, listener, expected_cuts):
    audio = proxy.request_audio(proxy.reload_episode(episode, listener=listener)).content
    assert_cuts_applied(audio, make_episode_mp3(), expected_cuts)


def test_review_correction_is_private_until_approved(proxy, episode):
    correction_id = post_review_mark(proxy, episode, 5, 15)
    assert [(view["author"], view["shared"]) for view in list_corrections(proxy, episode)] == [("guest", False)]
    assert_edition_cuts(proxy, episode, "guest", [(5, 15), (30, 44)])
    assert_edition_cuts(proxy, episode, "", [(30, 44)])
    assert (list_cuts(proxy, episode), proxy.get("/labels").json()["episodes"]) == ([(30, 44)], [])
    assert correction_id not in proxy.listener.get(episode["review_url"]).text
    served_audio = proxy.request_audio(episode).content

    approved = proxy.post(f"/episodes/{episode['id']}/corrections/{correction_id}/approve").json()
    assert (approved["author"], approved["shared"]) == ("guest", True)
    assert list_cuts(proxy, episode) == [(5, 15), (30, 44)]
    assert_edition_cuts(proxy, episode, "", [(5, 15), (30, 44)])
    assert proxy.request_audio(episode, range="bytes=1-").content == served_audio[1:]


def test_review_link_undoes_only_own_unapproved_corrections(proxy, episode):
    guest_url = proxy.reload_episode(episode, listener="guest")["review_url"]
    operator_id = proxy.post_correction(episode, "mark", 50, 55).split("/")[-1]
    approved_id, private_id = post_review_mark(proxy, episode, 5, 10), post_review_mark(proxy, episode, 15, 20)
    proxy.post(f"/episodes/{episode['id']}/corrections/{approved_id}/approve")
    for url in (
        f"{guest_url}/corrections/{operator_id}/undo",
        f"{guest_url}/corrections/{approved_id}/undo",
        f"{guest_url}/corrections/{private_id}/approve",
        f"{episode['review_url']}/corrections/{private_id}/undo",
    ):
        assert proxy.listener.post(url).status_code == 422
    assert proxy.listener.post(f"{guest_url}/corrections/{private_id}/undo").status_code == 303
    assert [view["id"] for view in list_corrections(proxy, episode)] == [operator_id, approved_id]


def test_removing_listener_keeps_only_approved_corrections(proxy, episode):
    approved_id = post_review_mark(proxy, episode, 5, 10)
    post_review_mark(proxy, episode, 15, 20)
    proxy.post(f"/episodes/{episode['id']}/corrections/{approved_id}/approve")
    guest = next(view for view in proxy.get("/listeners").json()["listeners"] if view["name"] == "guest")
    proxy.delete(f"/listeners/{guest['id']}").raise_for_status()
    assert [view["id"] for view in list_corrections(proxy, episode)] == [approved_id]


def test_move_preserves_kind_filter_and_mark_exemption(proxy, host, episode):
    proxy.post("/listeners", json={"name": "promos", "kinds": ["promo"]})
    proxy.subscribe_to_feed(host.url + "/feed.xml", listener="promos")
    proxy.post_correction(episode, "move", 32, 46)
    proxy.post_correction(episode, "mark", 5, 15)
    proxy.post_correction(episode, "move", 6, 16)
    assert list_cuts(proxy, episode) == [(6, 16), (32, 46)]
    assert_edition_cuts(proxy, episode, "promos", [(6, 16)])


def test_private_correction_matches_by_fingerprint_for_author_only(proxy, host):
    def analyse_show(title, seed):
        mp3 = encode_joined_mp3(make_random_music(11, seed), make_random_music(18, 1), make_random_music(20, seed + 1))
        episode = proxy.subscribe_and_get_newest(feed_url := host.publish_show(title, mp3))
        proxy.subscribe_to_feed(feed_url, listener="guest")
        worker.process_next_job()
        proxy.wait_for_status(episode, "ready")
        return episode

    with FingerprintingWorker(proxy) as worker:
        first_episode = analyse_show("One", 10)
        correction_id = post_review_mark(proxy, first_episode, 11, 29)
        later_episode = analyse_show("Two", 20)
    cuts = [list_cuts(proxy, later_episode, **params) for params in ({}, {"listener": ""}, {"listener": "guest"})]
    assert cuts == [[], [], [(11, 29)]]
    proxy.post(f"/episodes/{first_episode['id']}/corrections/{correction_id}/approve")
    assert list_cuts(proxy, later_episode) == [(11, 29)]


@pytest.mark.parametrize(("field_name", "expected_snap"), [("matches", True), ("private_matches", False)])
def test_edge_snaps_only_to_shared_match(field_name, expected_snap):
    batch = make_evidence_batch(0, 120, ads=[(30, 60)], is_final=True)
    sentences = [sentence for sentence in batch.sentences if not 26 <= sentence.start < 30]
    batch = batch.model_copy(update={"sentences": sentences, field_name: [FingerprintMatch(27.3, 60, 1, 27.3)]})
    assert (Decoder(Policy(100), [batch]).ads[0].start == 27.3) == expected_snap
