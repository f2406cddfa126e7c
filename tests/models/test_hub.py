import subprocess
import sys

from skipcast.models.hub import fetch_model_file
from tests.proxy import CLEAN_ENVIRONMENT


def test_large_etag_timeout_does_not_overflow(host, tmp_path):
    hub_environment = {"HF_ENDPOINT": host.url, "HF_HOME": str(tmp_path), "HF_HUB_ETAG_TIMEOUT": "1500000000"}
    script = f"from skipcast.models import hub; hub.{fetch_model_file.__name__}('owner/model', 'config.json')"
    process = subprocess.run(
        [sys.executable, "-c", script], env=CLEAN_ENVIRONMENT | hub_environment, capture_output=True, text=True
    )
    assert "Could not download config.json" in process.stderr
