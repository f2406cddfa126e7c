import pytest

from tests.audio_fixtures import make_episode_mp3
from tests.scripted_worker import make_evidence_batch

MENTION_TEXT = "We watched the movie Reservoir Dogs."


@pytest.fixture
def gazetteer_directory(proxy, tmp_path):
    (gazetteer_directory := tmp_path / "data" / "gazetteers").mkdir()
    (gazetteer_directory / "films.csv").write_text("name\nReservoir Dogs\n")
    return gazetteer_directory


def analyse_and_get_mentions(proxy, worker, episode, job):
    worker.download_job_audio(job)
    batch = make_evidence_batch(0, 60, is_final=True)
    batch.sentences[10] = batch.sentences[10]._replace(text=MENTION_TEXT)
    worker.http.post(f"/{job['lease']}/reports", json=batch.model_dump(mode="json")).raise_for_status()
    proxy.wait_for_status(episode, "ready")
    return proxy.get(f"/episodes/{episode['id']}/mentions").json()


def test_mentions_are_incomplete_until_skimmed_episode_is_reanalysed(proxy, worker, host, gazetteer_directory):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    with proxy.listener.stream("GET", episode["audio_url"]):
        skim_result = analyse_and_get_mentions(proxy, worker, episode, worker.wait_for_job())
    assert not skim_result["complete"] and "only skimmed" in skim_result["notes"][0]
    proxy.post(f"/episodes/{episode['id']}/analyse", params={"again": "listen"}).raise_for_status()
    thorough_result = analyse_and_get_mentions(proxy, worker, episode, worker.wait_for_job(thorough=True))
    assert (thorough_result["complete"], thorough_result["notes"]) == (True, [])
    assert [(mention["name"], int(mention["start"])) for mention in thorough_result["mentions"]] == [
        ("Reservoir Dogs", 21)
    ]


def test_selects_gazetteer_by_name_and_reports_errors(proxy, host, gazetteer_directory):
    episode = proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3()), prefetch=0)
    path = f"/episodes/{episode['id']}/mentions"
    result = proxy.get(path).json()
    assert (result["status"], result["complete"], result["mentions"]) == ("new", False, [])
    (gazetteer_directory / "books.CSV").write_text("title\nMiddlemarch\n")
    assert "from: books, films" in proxy.get(path).json()["detail"]
    assert "books.CSV needs a header" in proxy.get(path, params={"gazetteer": "books"}).json()["detail"]
    assert proxy.get(path, params={"gazetteer": "../gazetteers/films"}).status_code == 404
    assert proxy.get("/episodes/none/mentions").status_code == 404
    assert proxy.listener.get(proxy.url + path).status_code == 401
    gazetteer_directory.rename(gazetteer_directory.with_name("renamed"))
    assert "Put a CSV file" in proxy.get(path).json()["detail"]
