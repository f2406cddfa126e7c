import subprocess

from tests.proxy import SKIPCAST_EXECUTABLE, run_process, run_redis_server, run_server_process, run_skipcast


def test_reports_port_conflict_locked_directory_and_invalid_settings(tmp_path):
    with (
        run_redis_server(tmp_path) as redis_url,
        run_server_process(tmp_path / "first", "--redis-url", redis_url) as proxy,
    ):
        assert (
            "try --port" in run_skipcast("serve", "--data", tmp_path / "second", "--port", proxy.base_url.port).stderr
        )
        assert "Another server" in run_skipcast("serve", "--data", tmp_path / "first", "--port", 0).stderr
    assert "mtbfp" in run_skipcast("serve", "--data", tmp_path, SKIPCAST_MTBFP="invalid").stderr
    process = run_skipcast("serve", "--data", tmp_path, "--port", 0, SKIPCAST_ADVERTISERS=str(tmp_path / "missing.csv"))
    assert (process.stderr.startswith("Error:"), "missing.csv" in process.stderr) == (True, True)


def test_token_is_printed_once_and_stored_with_private_mode(tmp_path):
    def read_banner():
        command = [SKIPCAST_EXECUTABLE, "serve", "--data", tmp_path / "data", "--port", 0, "--redis-url", redis_url]
        with run_process(*command, stdout=subprocess.PIPE, text=True) as server:
            return "".join(server.stdout.readline() for _ in range(5))

    with run_redis_server(tmp_path) as redis_url:
        first_banner, second_banner = read_banner(), read_banner()
    token_path = tmp_path / "data/token"
    assert (token_path.read_text() in first_banner, token_path.read_text() in second_banner) == (True, False)
    assert token_path.stat().st_mode & 0o077 == 0
