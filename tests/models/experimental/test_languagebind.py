import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jingles import make_jingle_episode
from tests.paths import ROOT
from tests.proxy import CLEAN_ENVIRONMENT

PACKAGE_DIRECTORY = Path(sys.prefix, "tools/languagebind")


@pytest.mark.skipif(not PACKAGE_DIRECTORY.is_dir(), reason="tests/install-tools.sh has not installed LanguageBind")
def test_real_languagebind_library_embeds_trains_and_serves(tmp_path):
    """Runs in a subprocess, because the library needs an older transformers."""
    process = subprocess.run(
        [sys.executable, "-m", "tests.models.experimental.small_languagebind", tmp_path],
        cwd=ROOT,
        env=CLEAN_ENVIRONMENT | {"PYTHONPATH": str(PACKAGE_DIRECTORY)},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)
    assert results["long"][0] == results["long"][1] != results["short"][0]
    assert results["short"][0] == pytest.approx(results["short"][1], abs=1e-5)
    assert results["texts"][0] != results["texts"][1]
    assert results["detections"] == [pytest.approx(make_jingle_episode(2)[1], abs=1.5)]
