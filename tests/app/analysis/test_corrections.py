import pytest

from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.proxy import find_free_port, run_app_in_thread
from tests.scripted_worker import ScriptedWorker


@pytest.fixture
def episode(proxy, host, worker):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60, ads=[(30, 44)])
    return episode


@pytest.mark.parametrize(
    ("correction", "expected_cuts"),
    [
        (("mark", 5, 15), [(5, 15), (30, 44)]),
        (("mark", 50, 999), [(30, 44), (50, 60.084)]),
        (("unmark", 30, 44), []),
        (("move", 36, 48), [(36, 48)]),
    ],
)
def test_correction_and_undo_each_create_new_revision(proxy, episode, correction, expected_cuts):
    served_audio = proxy.request_audio(episode).content
    correction_url = proxy.post_correction(episode, *correction)
    assert [cut[:2] for cut in proxy.list_episode_cuts(episode)] == expected_cuts
    assert_cuts_applied(
        proxy.request_audio(corrected_episode := proxy.reload_episode(episode)).content,
        make_episode_mp3(),
        expected_cuts,
    )
    assert proxy.request_audio(episode, range="bytes=1-").content == served_audio[1:]
    assert corrected_episode["audio_url"] in proxy.listener.get(proxy.get("/feeds").json()["feeds"][0]["feed_url"]).text

    assert proxy.delete(correction_url).status_code == 204
    assert proxy.request_audio(reverted_episode := proxy.reload_episode(episode)).content == served_audio
    assert len({view["audio_url"] for view in (episode, corrected_episode, reverted_episode)}) == 3
    assert proxy.delete(correction_url).status_code == 404


def test_correction_changes_only_unserved_editions_of_other_listeners(proxy, host, episode):
    for name in ("early", "late"):
        proxy.subscribe_to_feed(host.url + "/feed.xml", listener=name)
    served_audio = proxy.request_audio(early_episode := proxy.reload_episode(episode, listener="early")).content
    proxy.post_correction(episode, "unmark", 30, 44)
    assert proxy.reload_episode(episode, listener="early")["audio_url"] == early_episode["audio_url"]
    assert proxy.request_audio(early_episode).content == served_audio
    assert_cuts_applied(
        proxy.request_audio(proxy.reload_episode(episode, listener="late")).content, make_episode_mp3(), []
    )
    rebuilt_episode = proxy.post(f"/episodes/{episode['id']}/edition", params={"listener": "early"}, json={}).json()
    assert_cuts_applied(proxy.request_audio(rebuilt_episode).content, make_episode_mp3(), [])


def test_uncut_edition_equals_original(proxy, episode):
    proxy.request_audio(episode)
    uncut_episode = proxy.post(f"/episodes/{episode['id']}/edition", json={"uncut": True}).json()
    assert (
        proxy.request_audio(uncut_episode).content
        == proxy.get(f"/episodes/{episode['id']}/original").content
        == make_episode_mp3()
    )
    assert proxy.request_audio({"audio_url": uncut_episode["audio_url"].replace("-1.mp3", "-2.mp3")}).status_code == 404


@pytest.mark.parametrize("reanalysis", ["listen", "download"])
def test_correction_survives_restart_and_reanalysis(tmp_path, host, reanalysis):
    port = find_free_port()
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()))
        worker.complete_next_job(60, ads=[(30, 44)])
        proxy.post_correction(episode, "unmark", 28, 46)
    with run_app_in_thread(tmp_path, port) as proxy, ScriptedWorker(proxy) as worker:
        proxy.post(f"/episodes/{episode['id']}/analyse", params={"again": reanalysis})
        worker.complete_next_job(60, ads=[(0, 10), (28, 44)])
        assert proxy.list_episode_cuts(episode) == [(0, 10, "text")]
        assert [view["id"] for view in proxy.get("/labels").json()["episodes"]] == [episode["id"]]
    assert len(host.get_request_headers("/0.mp3")) == {"listen": 1, "download": 2}[reanalysis]


@pytest.mark.parametrize(
    ("correction", "expected_message"),
    [
        ({"action": "mark", "start": 9, "end": 3}, "after the start"),
        ({"action": "mark", "start": 90, "end": 99}, "past the end"),
        ({"action": "mark", "start": "nan", "end": 9}, "start"),
        ({"action": "move", "start": 1, "end": 9}, "overlap its old time range"),
    ],
)
def test_invalid_correction_returns_422_and_is_not_stored(proxy, episode, correction, expected_message):
    response = proxy.post(url := f"/episodes/{episode['id']}/corrections", json=correction)
    assert response.status_code == 422
    assert expected_message in response.json()["detail"]
    assert proxy.get(url).json() == {"corrections": []}


def test_listeners_with_different_kinds_share_one_download(proxy, host, episode):
    feed = proxy.get("/feeds").json()["feeds"][0]
    guest_listener = proxy.post("/listeners", json={"name": "guest", "kinds": ["spot"]}).json()
    proxy.put(f"/listeners/{guest_listener['id']}/feeds/{feed['id']}")
    assert_cuts_applied(
        proxy.request_audio(guest_episode := proxy.reload_episode(episode, listener="guest")).content,
        make_episode_mp3(),
        [],
    )
    assert_cuts_applied(proxy.request_audio(episode).content, make_episode_mp3(), [(30, 44)])
    assert len(host.get_request_headers("/0.mp3")) == 1

    proxy.post(f"/listeners/{guest_listener['id']}/revoke")
    reloaded_episode = proxy.reload_episode(episode, listener="guest")
    assert [proxy.request_audio(view).status_code for view in (guest_episode, reloaded_episode, episode)] == [
        404,
        200,
        200,
    ]
