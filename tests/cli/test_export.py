import pytest

from skipcast.core.errors import SkipcastError
from tests.audio_fixtures import assert_cuts_applied, make_episode_mp3
from tests.commands import invoke_command
from tests.jingles import make_jingle_episode
from tests.proxy import TOKEN, run_server_process


def run_export(proxy, output_directory, *options):
    return invoke_command("export", output_directory, *options, "--app-url", proxy.url, "--token", TOKEN)


def test_exports_only_confirmed_ads_as_positive_labels(proxy, worker, host, tmp_path):
    episode, output_directory = (
        proxy.subscribe_and_get_newest(host.publish_feed(make_episode_mp3(120))),
        tmp_path / "dataset",
    )
    worker.complete_next_job(120, ads=[(10, 30), (50, 70)])
    proxy.wait_for_status(episode, "ready")
    with pytest.raises(SkipcastError, match="nothing to export"):
        run_export(proxy, output_directory)
    proxy.post_correction(episode, "unmark", 50, 70)
    proxy.post_correction(episode, "mark", 90, 110)

    run_export(proxy, output_directory)
    [label_path] = output_directory.glob("*/*.txt")
    assert label_path.read_text().split()[2::3] == ["host?", "show", "spot"]
    assert label_path.with_suffix(".mp3").read_bytes() == make_episode_mp3(120)

    label_path.write_text("1\t9\tad\n")
    assert "Existing episodes skipped: 1" in run_export(proxy, output_directory).stdout
    assert label_path.read_text() == "1\t9\tad\n"
    run_export(proxy, output_directory, "--overwrite")
    assert label_path.read_text().endswith("90.000000\t110.000000\tspot\n")


def test_model_trained_on_exported_corrections_cuts_new_episode(proxy, worker, host, tmp_path, caplog):
    for index in range(2):
        mp3, ad_span = make_jingle_episode(index)
        episode = proxy.subscribe_and_get_newest(host.publish_feed(mp3, path=f"/{index}.xml"))
        worker.complete_next_job(30)
        proxy.wait_for_status(episode, "ready")
        proxy.post_correction(episode, "mark", *ad_span)
    run_export(proxy, tmp_path / "dataset")
    invoke_command("train", tmp_path / "dataset", "-o", tmp_path / "model", "--context", 2, "--threshold", "fbeta")
    assert "Only one show" not in caplog.text

    # A second server has no stored corrections, and this episode has different speech and a different jingle.
    mp3, (start, end) = make_jingle_episode(2)
    with run_server_process(
        tmp_path / "second_server", environment={"SKIPCAST_MULTIMODAL": str(tmp_path / "model")}
    ) as second_proxy:
        second_proxy.wait_for_workers()
        episode = second_proxy.subscribe_and_get_newest(host.publish_feed(mp3))
        [ad] = second_proxy.wait_for_status(episode, "ready", 120)["ads"]
        assert ("multimodal" in ad["evidence"], "text" in ad["evidence"]) == (True, False)
        assert (ad["start"], ad["end"]) == pytest.approx((start, end), abs=1.5)
        assert_cuts_applied(second_proxy.request_audio(episode).content, mp3, [(ad["start"], ad["end"])])
