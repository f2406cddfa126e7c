"""Loads a window classifier's directory as a text model."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveInt, ValidationError
from tokenizers import Tokenizer

from skipcast.core.errors import ModelError, format_first_error
from skipcast.models.experimental.windowed.classifiers import BayesClassifier, RadiaClassifier
from skipcast.models.experimental.windowed.scorer import WindowScorer
from skipcast.models.experimental.windowed.windows import Segmentation, WindowLayout
from skipcast.models.interfaces import CALIBRATION_FILENAME, WINDOWED_CONFIG_FILENAME, TextModel
from skipcast.models.tagger.languages import LanguageTracker
from skipcast.models.tagger.model import SHIPPED_WEIGHTS_DIRECTORY

CLASSIFIER_TYPES: dict[str, type[RadiaClassifier | BayesClassifier]] = {
    "radia": RadiaClassifier,
    "bayes": BayesClassifier,
}


class WindowedMetadata(BaseModel):
    model: Literal["radia", "bayes"]
    seconds: PositiveInt  # The inference window, which may differ from the training window.
    segmentation: Segmentation


class WindowedModel(TextModel):
    supports_skim = False

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        try:
            metadata = WindowedMetadata.model_validate_json((directory / WINDOWED_CONFIG_FILENAME).read_bytes())
            self._model_paths = [directory / filename for filename in CLASSIFIER_TYPES[metadata.model].FILE_NAMES]
            if missing_names := [path.name for path in self._model_paths if not path.is_file()]:
                raise ModelError(f"The model directory {directory} is missing {missing_names[0]}. Retrain the model.")
            self._classifier = CLASSIFIER_TYPES[metadata.model](*self._model_paths)
        except ValidationError as error:
            raise ModelError(
                f"The model in {directory} cannot be read ({format_first_error(error.errors())})."
            ) from error
        self.window_layout = WindowLayout(metadata.seconds, metadata.segmentation)
        self._english_tokenizer = Tokenizer.from_file(str(SHIPPED_WEIGHTS_DIRECTORY / "tokenizer.json"))

    def create_scorer(self) -> WindowScorer:
        language_tracker = LanguageTracker(
            lambda word: self._english_tokenizer.encode(word, add_special_tokens=False).ids
        )
        return WindowScorer(self._classifier, self.window_layout, language_tracker)

    def compute_version(self) -> str:
        digest = hashlib.sha256()
        for path in [
            *self._model_paths,
            self.directory / WINDOWED_CONFIG_FILENAME,
            *self.directory.glob(CALIBRATION_FILENAME),
        ]:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:12]
