"""Compose's commands, environment and health checks, run as local processes without a Docker engine."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from skipcast.core.settings import Settings
from tests.paths import ROOT
from tests.proxy import CLEAN_ENVIRONMENT, SKIPCAST_EXECUTABLE, ProxyClient, find_free_port, run_process, wait_until
from tests.speech import assert_ads_are_removed

SEARCH_PATH = os.pathsep.join([f"{sys.prefix}/bin", f"{sys.prefix}/tools/bin", os.environ["PATH"]])


def load_compose_services(*options, **environment):
    compose_path = shutil.which("docker-compose", path=SEARCH_PATH)
    command = [compose_path] if compose_path else ["docker", "compose"]
    if not shutil.which(command[0]) or subprocess.run([*command, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")
    command += ["--env-file", "/dev/null", *options, "config", "--format", "json"]
    output = subprocess.check_output(command, cwd=ROOT, env=CLEAN_ENVIRONMENT | environment)
    return json.loads(output)["services"]


def is_service_healthy(service):
    check_type, *command = service["healthcheck"]["test"]
    command = ["sh", "-c", command[0].replace("$$", "$")] if check_type == "CMD-SHELL" else command
    environment = service["environment"] | {"PATH": SEARCH_PATH}
    return subprocess.run(command, env=environment, capture_output=True).returncode == 0


def test_compose_starts_without_an_env_file_and_becomes_healthy(tmp_path, host):
    app_port, redis_port = find_free_port(), find_free_port()
    # Map container addresses and volume paths to loopback ports and `tmp_path`.
    substitutions = {
        '"/tmp/': f'"{tmp_path}/',
        '"/token/': f'"{tmp_path}/',
        "app:8470": f"127.0.0.1:{app_port}",
        "127.0.0.1:8470": f"127.0.0.1:{app_port}",
        "redis:6379": f"127.0.0.1:{redis_port}",
        "127.0.0.1:6379": f"127.0.0.1:{redis_port}",
    }
    config_json = json.dumps(load_compose_services(SKIPCAST_ALLOW_HOSTS="127.0.0.1"))
    for original_text, replacement in substitutions.items():
        config_json = config_json.replace(original_text, replacement)
    services = json.loads(config_json)
    assert set(services) == {"redis", "app", "worker"}
    assert services["app"]["ports"][0]["host_ip"] == "127.0.0.1"
    services["redis"]["command"] += ["--bind", "127.0.0.1", "--port", redis_port]
    with ExitStack() as stack:
        for name in ("redis", "app", "worker"):
            service = services[name]
            environment = service.setdefault("environment", {})
            environment |= {"SKIPCAST_DATA": str(tmp_path / name), "SKIPCAST_PORT": str(app_port)}
            assert not is_service_healthy(service)
            command = service["command"] if name == "redis" else [SKIPCAST_EXECUTABLE, *service["command"]]
            stack.enter_context(run_process(*command, environment=environment, cwd=tmp_path))
            wait_until(lambda service=service: is_service_healthy(service), 600)
        with ProxyClient(f"http://127.0.0.1:{app_port}", (tmp_path / "app/token").read_text()) as proxy:
            assert_ads_are_removed(proxy, host, prefetch=1)
    assert (tmp_path / "worker_token").stat().st_mode & 0o077 == 0


def test_every_setting_is_passed_to_a_container():
    setting_names = set(Settings.model_fields) - {"worker_token_file", "heartbeat_file"}
    setting_values = {name: f"/value-of-{name}" for name in setting_names} | {"host": "127.0.0.9", "port": "8999"}
    services = load_compose_services(**{f"SKIPCAST_{name.upper()}": value for name, value in setting_values.items()})
    assert [name for name, value in setting_values.items() if f'"{value}"' not in json.dumps(services)] == []
    assert "SKIPCAST_TOKEN" not in services["worker"]["environment"]


def test_gpu_worker_has_separate_device_and_model_settings():
    services = load_compose_services("--profile", "gpu", SKIPCAST_GPU_WHISPER="large-v3")
    gpu_environment, cpu_environment = (services[name]["environment"] for name in ("gpu-worker", "worker"))
    assert (gpu_environment["SKIPCAST_DEVICE"], gpu_environment["SKIPCAST_WHISPER"]) == ("cuda", "large-v3")
    assert (cpu_environment["SKIPCAST_DEVICE"], cpu_environment["SKIPCAST_WHISPER"]) == ("", "")


@pytest.mark.skipif(not shutil.which("actionlint", path=SEARCH_PATH), reason="actionlint is not installed")
def test_workflows_pass_actionlint():
    command = [shutil.which("actionlint", path=SEARCH_PATH), *ROOT.glob(".github/workflows/*.yml")]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
