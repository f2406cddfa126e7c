import subprocess
import sys


def test_default_models_do_not_import_experimental_package():
    script = """
import sys
from skipcast.models import evidence_stream, pipeline
evidence_stream.load_model(None)
print([name for name in sys.modules if name.startswith("skipcast.models.experimental")])
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.strip() == "[]"
