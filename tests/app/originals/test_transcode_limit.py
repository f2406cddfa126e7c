import threading

from skipcast.app.originals import download
from tests.audio_fixtures import encode_audio, make_modulated_tone
from tests.host import make_feed_xml, make_item_xml
from tests.listener import StreamingDownload
from tests.proxy import wait_until


def test_prefetch_transcodes_do_not_block_listener(proxy, host, monkeypatch):
    write_mp3, source_paths, resume_event = download.write_mp3, [], threading.Event()

    def block_first_two_transcodes(source_path, output_file):
        source_paths.append(source_path)
        if len(source_paths) <= 2:
            resume_event.wait(60)
        write_mp3(source_path, output_file)

    monkeypatch.setattr(download, "write_mp3", block_first_two_transcodes)
    audio = encode_audio(make_modulated_tone(10, 16000), 16000, "mp4", "aac")
    items = [make_item_xml(index, host.set_response(f"/{index}.m4a", audio)) for index in range(3)]
    subscription = proxy.subscribe_to_feed(host.set_response("/feed.xml", make_feed_xml(*items)), prefetch=2)
    try:
        wait_until(lambda: len(source_paths) == 2)
        with StreamingDownload(proxy, proxy.list_feed_episodes(subscription)[-1]) as listener_download:
            listener_download.wait_for_bytes(50_000)
    finally:
        resume_event.set()
