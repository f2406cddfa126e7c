"""Seeded random sequences of requests and server events, in which no range may continue another edition."""

from collections import Counter
from contextlib import ExitStack
from random import Random

import pytest

from skipcast.app.operations.backup import create_backup, restore_backup
from tests.audio_fixtures import make_episode_mp3
from tests.proxy import find_free_port, run_app_in_thread
from tests.scripted_worker import ScriptedWorker

DURATION_SECONDS = 30
STEP_COUNT = 120


class ListenerSimulation:
    """The model is the ETag of the last download that started at each URL, and each byte seen under each ETag."""

    def __init__(self, directory, host, rng):
        self._data_directory, self._backup_path = directory / "data", directory / "backup.zip"
        self._host, self._rng, self._port = host, rng, find_free_port()
        self._etag_by_url, self._bytes_by_etag = {}, {}
        self.server_stack, self.status_counts = ExitStack(), Counter()
        self._start_server()
        feed_url = host.publish_feed(make_episode_mp3(DURATION_SECONDS))
        self._episode = self._proxy.subscribe_and_get_newest(feed_url, prefetch=0)
        self._urls = [self._episode["audio_url"]]
        self.back_up_database()

    def send_probe(self):
        self._fetch_range(self._rng.choice(self._urls), self._rng.choice(["0-1", "0-4095"]))

    def start_download(self):
        url = self._rng.choice(self._urls)
        response = self._fetch_range(url, self._rng.choice(["0-", "0-139999"]))
        assert response.status_code in (206, 404)
        if response.is_success:
            self._etag_by_url[url] = response.headers["ETag"]

    def resume_download(self):
        if not self._etag_by_url:
            return
        url, start = self._rng.choice(self._urls), self._rng.randrange(1, 60_000)
        response = self._fetch_range(url, self._rng.choice([f"{start}-", f"{start}-{start + 5000}", "-3000"]))
        self.status_counts[response.status_code] += 1
        if response.is_success:
            # At a URL where it started no download, an app continues the file from an earlier URL.
            held_etags = [self._etag_by_url[url]] if url in self._etag_by_url else self._etag_by_url.values()
            assert set(held_etags) == {response.headers["ETag"]}

    def analyse_episode(self):
        if self._proxy.post(f"/episodes/{self._episode['id']}/analyse").json()["status"] != "ready":
            worker = ScriptedWorker(self._proxy)
            with worker.http:
                worker.complete_next_job(DURATION_SECONDS, [(10, 20)])
                worker.http.delete(f"/workers/{worker.name}")

    def correct_episode(self):
        self.analyse_episode()
        start = self._rng.uniform(0, DURATION_SECONDS - 2)
        self._proxy.post_correction(self._episode, self._rng.choice(["mark", "unmark"]), start, start + 1)
        self._urls.append(self._proxy.reload_episode(self._episode)["audio_url"])

    def evict_original(self):
        self.server_stack.close()
        for path in (self._data_directory / "audio").iterdir():
            path.unlink()
        self._host.set_response("/0.mp3", make_episode_mp3(DURATION_SECONDS, seed=self._rng.randrange(3)))
        self._start_server()

    def restart_server(self):
        self.server_stack.close()
        self._start_server()

    def back_up_database(self):
        create_backup(self._data_directory, self._backup_path)

    def restore_database(self):
        self.server_stack.close()
        restore_backup(self._backup_path, self._data_directory)
        self._start_server()

    def _start_server(self):
        self._proxy = self.server_stack.enter_context(run_app_in_thread(self._data_directory, self._port))

    def _fetch_range(self, url, byte_range):
        response = self._proxy.listener.get(url, headers={"Range": f"bytes={byte_range}"})
        assert response.status_code in (206, 404, 416)  # A restore can remove a revision's URL.
        if response.is_success:
            start = int(response.headers["Content-Range"].split()[1].partition("-")[0])
            seen_ranges = self._bytes_by_etag.setdefault(response.headers["ETag"], [])
            for seen_start, seen_body in seen_ranges:
                offset = max(start, seen_start)
                actual, expected = response.content[offset - start :], seen_body[offset - seen_start :]
                assert actual.startswith(expected) or expected.startswith(actual)
            seen_ranges.append((start, response.content))
        return response


WEIGHT_BY_STEP = {
    ListenerSimulation.send_probe: 8,
    ListenerSimulation.start_download: 8,
    ListenerSimulation.resume_download: 16,
    ListenerSimulation.analyse_episode: 2,
    ListenerSimulation.correct_episode: 2,
    ListenerSimulation.evict_original: 1,
    ListenerSimulation.restart_server: 1,
    ListenerSimulation.back_up_database: 2,
    ListenerSimulation.restore_database: 1,
}


@pytest.mark.parametrize("seed", range(3))
def test_ranges_never_join_two_editions(tmp_path, host, monkeypatch, seed):
    monkeypatch.setattr("skipcast.app.analysis.worker_registry.WorkerRegistry.is_worker_expected", lambda _: False)
    rng = Random(seed)
    simulation = ListenerSimulation(tmp_path, host, rng)
    with simulation.server_stack:
        for run_step in rng.choices(list(WEIGHT_BY_STEP), list(WEIGHT_BY_STEP.values()), k=STEP_COUNT):
            run_step(simulation)
    assert simulation.status_counts[206] and simulation.status_counts[416]
