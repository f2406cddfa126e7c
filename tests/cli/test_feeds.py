import pytest

from skipcast.core.errors import SkipcastError
from tests.audio_fixtures import make_episode_mp3
from tests.commands import invoke_command
from tests.proxy import TOKEN, find_free_port, run_skipcast


def test_adds_lists_and_removes_feed(proxy, host):
    environment = {"SKIPCAST_APP_URL": proxy.url, "SKIPCAST_TOKEN": TOKEN}
    add_process = run_skipcast(
        "add", host.publish_feed(b"audio"), "--prefetch", 0, "--mtbfp", 60, "--treatment", "tone", **environment
    )
    [feed] = proxy.get("/feeds").json()["feeds"]
    assert (add_process.stdout, feed["prefetch"], feed["mtbfp"]) == (feed["feed_url"] + "\n", 0, 60)
    assert feed["treatment"] == "tone"
    assert run_skipcast("list", **environment).stdout == f"{feed['id']}\tThe Garden Hour\t{feed['feed_url']}\n"
    assert run_skipcast("remove", feed["id"], **environment).returncode == 0
    assert run_skipcast("remove", feed["id"], **environment).stderr == "Error: The requested feed was not found.\n"
    assert (
        "web page" in run_skipcast("add", host.set_response("/page", b"<html><p>Hi</p></html>"), **environment).stderr
    )


def test_reports_unreachable_server(tmp_path):
    assert "start `skipcast serve` first" in run_skipcast("list", "--data", tmp_path).stderr
    result = run_skipcast("list", "--app-url", f"http://127.0.0.1:{find_free_port()}", "--token", "x")
    assert (result.returncode, "Is `skipcast serve` running?" in result.stderr) == (1, True)


def test_remove_prompts_before_deleting_corrections(proxy, host, worker):
    feed = proxy.subscribe_to_feed(host.publish_feed(make_episode_mp3()))
    worker.complete_next_job(60)
    proxy.post_correction(proxy.list_feed_episodes(feed)[0], "mark", 10, 20)
    command = ["remove", feed["id"], "--app-url", proxy.url, "--token", TOKEN]
    aborted_result = invoke_command(*command)
    assert ("corrections (1) will be deleted" in aborted_result.output, aborted_result.exit_code) == (True, 1)
    assert len(proxy.get(f"/feeds/{feed['id']}/corrections").json()["corrections"]) == 1
    assert invoke_command(*command, "--yes").exit_code == 0
    assert proxy.get("/feeds").json()["feeds"] == []


def test_reports_bad_gateway_as_unreachable_server(host):
    host.set_response("/feeds", status=502)
    with pytest.raises(SkipcastError, match=r"The request to .* failed"):
        invoke_command("list", "--app-url", host.url, "--token", TOKEN)
