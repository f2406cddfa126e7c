"""Directories that tests read."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests/fixtures"
SHARED = ROOT.parent / "shared"
