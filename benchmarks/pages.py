"""Latency of every page and GET endpoint with a large library, through a real server on loopback.

    python -m benchmarks.pages

The library has 200 shows, 50,000 episodes and 4 listeners. 2,000 episodes are counted in the reports, with 8
ads each, and were fetched. The requested episode is an hour long and fully transcribed.
"""

import gc
import random
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from skipcast.app import rss
from skipcast.app.container import Container
from skipcast.app.feeds import opml
from skipcast.app.net.address_policy import AddressPolicy
from skipcast.app.store.editions import EditionRecord
from skipcast.app.store.feeds import Feed, Options
from skipcast.core.evidence import KINDS, EvidenceBatch
from skipcast.core.settings import Settings
from skipcast.core.spans import Span
from skipcast.entities.sponsors import ADVERTISERS_PATH
from skipcast.reporting.records import AiredAd
from tests.audio_fixtures import make_episode_mp3
from tests.host import FakeHost, make_feed_xml, make_item_xml
from tests.pages import make_cover_jpeg, publish_directory_listing
from tests.proxy import TOKEN, ProxyClient, run_app_in_thread, wait_until
from tests.scripted_worker import CALIBRATION, ScriptedWorker, make_scored_sentence
from tests.speech import SCRIPT

SHOW_COUNT, EPISODES_PER_SHOW, ANALYSED_PER_SHOW, RUN_COUNT = 200, 250, 10, 5
LISTENER_NAMES = ("", "Kitchen", "Car", "Workshop")
PAGE_PATHS = """
    /ui/shows /ui/add /ui/add?q=garden /ui/imports/{import_id} /ui/shows/{feed_id}
    /ui/shows/{feed_id}/settings /ui/episodes/{episode_id} /ui/episodes/{episode_id}/waveform.svg /r/{review}
    /s/{feed_token} /s/{token} /ui/household /ui/household/{listener_id} /ui/overview /ui/airplay /ui/analysis
    /ui/api /openapi.json /f/{feed_token}/feed.xml /f/{token}/all.xml
"""
QUERY_STRINGS = {"search": "?q=garden", "clip": "?start=600&end=690&join=true"}


def populate_database(data_directory: Path, host: FakeHost) -> None:
    services, rng = Container(Settings(data=data_directory, token=TOKEN), AddressPolicy()), random.Random(0)
    store = services.episodes.store
    listeners = [store.listeners.get_or_create_listener(name) for name in LISTENER_NAMES]
    items_xml = (make_item_xml(index, f"{host.url}/hour.mp3?{index}") for index in range(EPISODES_PER_SHOW))
    channel = rss.parse_feed(make_feed_xml(*items_xml), f"{host.url}/feed.xml", [])
    for index in range(SHOW_COUNT):
        feed = Feed(f"{host.url}/{index}", Options(prefetch=0), title=f"Show {index}", checked_at=time.time())
        feed.cover_url = f"{host.url}/cover.jpg"
        store.feeds.save_feed(feed, channel, is_new=True)
        for listener in listeners:
            store.listeners.add_subscription(feed, listener)
        for episode_id in store.episodes.list_newest_ids(feed.id, ANALYSED_PER_SHOW + 1)[1:]:
            duration = rng.randrange(1800, 7200)
            ads = [
                AiredAd(start, start + rng.uniform(15, 60), rng.choice(KINDS), f"Brand {int(2000 ** rng.random())}")
                for start in sorted(rng.sample(range(0, duration - 60, 60), 8))
            ]
            store.originals.set_state(original_id := store.originals.create_original(episode_id), "ready")
            store.airings.save_airings(episode_id, services.ad_index.build_index_key(), duration, ads)
            store.originals.remove_original(original_id)
            cuts = [Span(ad.start, ad.end) for ad in ads]
            store.editions.save_edition(
                EditionRecord(listeners[0].id, episode_id, 0, None, "", True, "", 0, duration, False, cuts, None, "")
            )
    store.db.close()
    (data_directory / "gazetteers").mkdir()
    shutil.copy(ADVERTISERS_PATH, data_directory / "gazetteers")


def post_hour_of_evidence(proxy: ProxyClient, episode_id: str) -> None:
    """Post the speech fixture's sentences in a loop, with an ad break of two ads every 15 minutes."""
    ad_texts = [segment["text"] for ad in SCRIPT["ads"] for segment in SCRIPT["segments"][ad["first"] : ad["last"] + 1]]
    show_texts = [segment["text"] for segment in SCRIPT["segments"] if segment["text"] not in ad_texts]
    proxy.post(f"/episodes/{episode_id}/analyse").raise_for_status()
    with ScriptedWorker(proxy) as worker:
        job = worker.wait_for_job(thorough=True)
        worker.download_job_audio(job)
        for start in range(0, 3600, 60):
            sentence_texts, log_odds = (ad_texts, 8) if start % 900 == 600 else (show_texts, -8)
            sentences = [
                make_scored_sentence(
                    start + 4 * index,
                    start + 4 * index + 3.8,
                    log_odds,
                    opening_probability=index == 5,
                    text=sentence_texts[index % len(sentence_texts)],
                )
                for index in range(15)
            ]
            batch = EvidenceBatch(
                until=start + 60, sentences=sentences, calibration=CALIBRATION, is_final=start == 3540
            )
            worker.http.post(f"/{job['lease']}/reports", json=batch.model_dump(mode="json")).raise_for_status()
    wait_until(lambda: not proxy.get("/reports/airplay?limit=1").json()["notes"])


def get_path_parameters(proxy: ProxyClient) -> dict[str, str]:
    """Return the value of each placeholder in the path templates."""
    feed, listener = proxy.get("/feeds").json()["feeds"][0], proxy.get("/listeners").json()["listeners"][0]
    episode = proxy.list_feed_episodes(feed)[0]
    opml_document = opml.serialise_outlines(opml.Outline("", url) for url in listener["feeds"].values())
    opml_import = proxy.post("/imports", content=opml_document).json()
    wait_until(lambda: not proxy.get(f"/imports/{opml_import['id']}").json()["waiting"], 60)
    return {
        "feed_id": feed["id"],
        "episode_id": episode["id"],
        "listener_id": listener["id"],
        "import_id": opml_import["id"],
        "review": episode["review_url"].partition("/r/")[2],
        "feed_token": feed["feed_url"].split("/")[-2],
        "token": listener["feed_url"].split("/")[-2],
    }


def time_request(proxy: ProxyClient, url: str) -> tuple[float, float]:
    """Return the wall-clock and CPU milliseconds to GET `url`. CPU time includes both client and server."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    proxy.get(url, headers={"Range": "bytes=0-1000000"}).raise_for_status()
    return 1000 * (time.perf_counter() - wall_start), 1000 * (time.process_time() - cpu_start)


def main() -> None:
    with tempfile.TemporaryDirectory() as data_directory, FakeHost() as host:
        host.set_response("/hour.mp3", make_episode_mp3() * 60)
        host.set_response("/cover.jpg", make_cover_jpeg())
        publish_directory_listing(host, "The Garden Hour", f"{host.url}/feed.xml")
        populate_database(Path(data_directory), host)
        with run_app_in_thread(Path(data_directory), directory_url=host.url) as proxy:
            gc.freeze()  # Match the garbage collector configuration of `skipcast serve`.
            proxy.post("/ui/sign-in", data={"token": TOKEN})
            path_parameters = get_path_parameters(proxy)
            post_hour_of_evidence(proxy, path_parameters["episode_id"])
            api_paths = [
                path for path, methods in proxy.get("/openapi.json").json()["paths"].items() if "get" in methods
            ]
            print(f"{'Milliseconds':44}   first  median  first, CPU  median, CPU")
            for path in [*PAGE_PATHS.split(), *api_paths]:
                url = path.format(**path_parameters) + QUERY_STRINGS.get(path.rpartition("/")[2], "")
                wall_ms, cpu_ms = zip(*(time_request(proxy, url) for _ in range(RUN_COUNT)), strict=True)
                print(f"{path:44}{wall_ms[0]:8.0f}{median(wall_ms):8.0f}{cpu_ms[0]:12.0f}{median(cpu_ms):13.0f}")


if __name__ == "__main__":
    main()
