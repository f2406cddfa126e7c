"""The Makefile, the wheel and the pinned library releases."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import version

import httpx2
from packaging.requirements import Requirement

from tests.paths import ROOT
from tests.proxy import CLEAN_ENVIRONMENT, ProxyClient, run_process, run_skipcast
from tests.speech import assert_ads_are_removed


def test_cli_api_and_ui_report_package_version(proxy):
    expected_version = version("skipcast")
    assert run_skipcast("--version").stdout == f"skipcast {expected_version}\n"
    assert proxy.get("/health").json() == {"status": "ok", "version": expected_version, "workers": 0}
    assert f"Skipcast {expected_version}" in proxy.get("/ui/sign-in").text


def test_every_dependency_is_pinned_without_a_url():
    constraints = (ROOT / "constraints.txt").read_text()
    pinned_versions = dict(re.findall(r"^(\S+)==(\S+)", constraints, re.MULTILINE))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["cuda"]):
        assert pinned_versions[requirement.name] in requirement.specifier
    assert "://" not in constraints


def test_make_recreates_outdated_venv_and_omits_torch(tmp_path):
    python_path = tmp_path / "env/bin/python"
    python_path.parent.mkdir(parents=True)
    python_path.write_text("#!/bin/sh\necho 3.11\n")
    python_path.chmod(0o755)
    for filename in ("pyvenv.cfg", "installed"):
        (tmp_path / "env" / filename).touch()
    make_command = ["make", "--silent", "-C", ROOT, f"VENV={tmp_path}/env", f"{tmp_path}/env/installed"]
    subprocess.run(make_command, check=True)
    assert subprocess.check_output([python_path, "--version"], text=True).startswith("Python 3.14.")
    packages = subprocess.check_output([python_path, "-m", "pip", "list"], text=True).split()
    assert ("skipcast" in packages, "torch" in packages, "httpx" in packages) == (True, False, False)
    assert subprocess.run([*make_command, "--question"]).returncode == 0


def test_wheel_installed_in_clean_environment_cuts_an_episode(tmp_path, host):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    pip_path, executable = tmp_path / "env/bin/pip", tmp_path / "env/bin/skipcast"
    constraints_path = ROOT / "constraints.txt"
    build_command = [pip_path, "wheel", "-q", "--no-deps", "--build-constraint", constraints_path, "-w", tmp_path, ROOT]
    subprocess.run(build_command, check=True)
    install_command = [
        pip_path,
        "install",
        "-q",
        "--no-compile",
        "--constraint",
        constraints_path,
        *tmp_path.glob("*.whl"),
    ]
    subprocess.run(install_command, check=True)

    environment = {"SKIPCAST_DATA": str(tmp_path / "data"), "SKIPCAST_CACHE": str(tmp_path / "cache"), "PATH": ""}
    serve_command = [executable, "serve", "--port", 0, "--allow-hosts", "127.0.0.1"]
    with run_process(
        *serve_command, environment=environment, cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as server:
        startup_lines = [server.stdout.readline() for _ in range(5)]
        url, token = startup_lines[0].split()[3].rstrip(","), startup_lines[-1].split()[-1]
        assert url.startswith("http://127.0.0.1:")
        with ProxyClient(url, token) as proxy:
            proxy.wait_for_workers()
            assert_ads_are_removed(proxy, host, prefetch=1)
            add_command = [executable, "add", host.url + "/1.xml"]
            feed_url = subprocess.check_output(add_command, env=CLEAN_ENVIRONMENT | environment, text=True).strip()
            assert "The Garden Hour" in httpx2.get(feed_url, trust_env=False).text
