"""Splice points, the probable boundaries between recordings, detected in the samples and in the MP3 frames."""

from skipcast.models.splices.detector import SplicePointDetector

__all__ = ["SplicePointDetector"]
