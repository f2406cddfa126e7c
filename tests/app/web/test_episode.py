import pytest

from tests.audio_fixtures import decode_mp3, make_episode_mp3
from tests.pages import post_speech_evidence
from tests.proxy import wait_until
from tests.speech import EPISODE_PATH, EPISODE_SAMPLE_RATE, SCRIPT


def list_cut_spans(proxy, episode):
    return [cut[:2] for cut in proxy.list_episode_cuts(episode)]


def test_page_shows_cuts_with_evidence_and_serves_clips(proxy, admin_client, episode):
    admin_client.open_page(f"{proxy.url}/ui/episodes/{episode['id']}")
    assert admin_client.text.count("Its words read like an ad.") == 2
    cut_text = " ".join(admin_client.page.xpath("//*[@id = 'transcript']/p[@class = 'cut']//text()"))
    assert (SCRIPT["segments"][0]["text"] in cut_text, SCRIPT["segments"][8]["text"] in cut_text) == (True, False)

    start, end = list_cut_spans(proxy, episode)[1]
    ad_clip, join_clip = (
        admin_client.get(url).content for url in admin_client.page.xpath("//*[@id = 'ad-1']//a/@href")
    )
    assert len(decode_mp3(ad_clip)) / EPISODE_SAMPLE_RATE == pytest.approx(end - start, abs=0.5)
    assert len(decode_mp3(join_clip)) / EPISODE_SAMPLE_RATE == pytest.approx(12, abs=0.5)
    assert (
        admin_client.get(admin_client.page.get_element_by_id("player").get("src")).content == EPISODE_PATH.read_bytes()
    )


def test_waveform_level_is_low_during_silence_and_rejects_invalid_params(proxy, episode):
    def get_waveform(**params):
        return proxy.get(f"/episodes/{episode['id']}/waveform", params=params)

    levels = get_waveform(count=1431).json()["levels"]
    segment_pairs = zip(SCRIPT["segments"], SCRIPT["segments"][1:], strict=False)
    previous_segment, next_segment = max(segment_pairs, key=lambda pair: pair[1]["start"] - pair[0]["end"])
    pause_level = levels[int(5 * (previous_segment["end"] + next_segment["start"]))]
    assert pause_level < sorted(levels)[len(levels) // 2] / 2
    for params in ({"start": 500}, {"start": 9, "end": 3}, {"end": "nan"}, {"count": 0}):
        assert get_waveform(**params).status_code == 422


def test_corrections_restore_move_add_and_undo_cuts(proxy, admin_client, episode):
    first_cut, second_cut = list_cut_spans(proxy, episode)
    admin_client.open_page(f"{proxy.url}/ui/episodes/{episode['id']}").click_button("Restore")
    assert (list_cut_spans(proxy, episode), "A listener restored it." in admin_client.text) == ([second_cut], True)
    admin_client.click_button("Save", 1, start="1:12,5", end="1:39")
    admin_client.click_button("Cut it", -1, start="2:00", end="130")
    assert list_cut_spans(proxy, episode) == [(72.5, 99), (120, 130)]
    for _ in range(3):
        admin_client.click_button("Undo")
    assert list_cut_spans(proxy, episode) == [first_cut, second_cut]

    for start, end, expected_message in [
        ("invalid", "1", "minutes and"),
        ("9", "3", "after its"),
        ("9:00", "9:30", "past"),
    ]:
        assert expected_message in admin_client.click_button("Cut it", start=start, end=end).text


def test_page_switches_edition_and_requests_reanalysis(proxy, admin_client, worker, episode):
    cut_audio = proxy.request_audio(episode).content
    admin_client.open_page(f"{proxy.url}/ui/episodes/{episode['id']}").click_button("Play the original")
    assert proxy.request_audio(proxy.reload_episode(episode)).content == EPISODE_PATH.read_bytes()
    admin_client.click_button("Cut it again, as above")
    assert proxy.request_audio(proxy.reload_episode(episode)).content == cut_audio

    assert "Waiting its turn" in admin_client.click_button("Analyse again").text
    post_speech_evidence(worker)
    assert "Hear the join" in admin_client.open_page(admin_client.url).text


def test_manual_cut_is_applied_after_failed_analysis(proxy, admin_client, worker, host):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    admin_client.open_page(f"{proxy.url}/ui/episodes/{episode['id']}").click_button("Find the ads now")
    for _ in range(3):
        worker.fail_next_job("The model is missing.")
    wait_until(lambda: "Try again" in admin_client.open_page(admin_client.url).text)
    admin_client.click_button("Cut it", start="0:10", end="0:20")
    assert list_cut_spans(proxy, episode) == [(10, 20)]


def test_review_link_grants_access_to_its_episode_only(proxy, host, anonymous_client, episode):
    other_episode = proxy.subscribe_and_get_newest(host.publish_show("Other", b"one"), prefetch=0)
    review_url = episode["review_url"]
    anonymous_client.open_page(review_url)
    assert all(url.startswith((review_url, f"{proxy.url}/static/")) for url in anonymous_client.get_page_urls())
    assert episode["audio_url"].split("/")[-2] not in anonymous_client.response.text
    assert anonymous_client.click_button("Restore").url.startswith(review_url)
    assert "A listener restored it." in anonymous_client.text

    for suffix in ("", "/original", "/clip", "/waveform.svg"):
        assert anonymous_client.get(review_url + suffix).is_success
        for invalid_url in (review_url.replace(episode["id"], other_episode["id"]), review_url + "0", review_url + "é"):
            assert anonymous_client.get(invalid_url + suffix).status_code == 404
    assert anonymous_client.post(f"{review_url}0/edition").status_code == 404
    assert anonymous_client.post(f"{review_url}/analyse").status_code == 404
    assert not anonymous_client.cookies


def test_operator_approves_review_correction_on_page(proxy, admin_client, anonymous_client, episode):
    first_cut, second_cut = list_cut_spans(proxy, episode)
    assert "Only for you" in anonymous_client.open_page(episode["review_url"]).click_button("Restore").text
    assert list_cut_spans(proxy, episode) == [first_cut, second_cut]
    assert "the default listener" in admin_client.open_page(f"{proxy.url}/ui/episodes/{episode['id']}").text
    admin_client.click_button("Approve")
    assert list_cut_spans(proxy, episode) == [second_cut]
    assert "Undo" not in anonymous_client.open_page(episode["review_url"]).text
