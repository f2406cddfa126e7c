"""The text model interface that analysis, calibration and evaluation use."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter

from skipcast.core.errors import ModelError
from skipcast.core.evidence import Calibration, Mode, Sentence
from skipcast.core.sentences import TimedText

WINDOWED_CONFIG_FILENAME = "windowed.json"  # Identifies the directory of an experimental windowed model.
CALIBRATION_FILENAME = "calibration.json"
CALIBRATIONS_ADAPTER = TypeAdapter(dict[Mode, Calibration])


class SentenceScorer(Protocol):
    """Scores one episode. Every sentence is returned once, in order, after a bounded lookahead."""

    @property
    def first_pending_sentence(self) -> TimedText | None:
        """The first sentence that has not been scored."""

    def add_sentences(self, sentences: Sequence[TimedText], until: float = math.inf) -> list[Sentence]:
        """Return the sentences that can be scored, given that all speech before `until` has been added."""


class TextModel(ABC):
    """A text model, loaded from a directory that `skipcast train` wrote."""

    directory: Path
    supports_skim = True  # Whether the training data included skim samples.

    @abstractmethod
    def create_scorer(self) -> SentenceScorer: ...

    @abstractmethod
    def compute_version(self) -> str:
        """Return an identifier that changes with any training or calibration."""

    @property
    def is_calibrated(self) -> bool:
        return (self.directory / CALIBRATION_FILENAME).exists()

    def load_calibration(self, mode: Mode) -> Calibration:
        if not self.is_calibrated:
            raise ModelError(f"The model in {self.directory} is not calibrated. Run `skipcast calibrate`.")
        calibrations = CALIBRATIONS_ADAPTER.validate_json((self.directory / CALIBRATION_FILENAME).read_bytes())
        return calibrations[mode if self.supports_skim else "thorough"]
