"""Runs the server's analysis pipeline and decoder on a local file."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from skipcast.audio.cutting import cut_audio
from skipcast.audio.mp3 import FrameIndex, is_mp3
from skipcast.core.evidence import EvidenceBatch
from skipcast.core.files import replace_atomically
from skipcast.core.result import Result, get_cut_spans
from skipcast.core.sentences import Passage, TimedText
from skipcast.core.settings import Settings
from skipcast.detection.decoder import Decoder, Policy
from skipcast.detection.host_markers import find_embedded_sponsors
from skipcast.detection.overrides import Override
from skipcast.entities.sponsors import assign_sponsors
from skipcast.formats import transcripts
from skipcast.models.evidence_stream import iter_evidence_batches, load_model
from skipcast.models.interfaces import TextModel

if TYPE_CHECKING:
    from skipcast.models.pipeline import AnalysisPipeline

MIN_SKIM_SECONDS = 7 * 60  # A skim would transcribe most of a shorter file anyway.


class Detector:
    def __init__(self, settings: Settings, thorough: bool, other_languages: bool) -> None:
        self._settings, self._is_thorough = settings, thorough
        self._policy = Policy(settings.mtbfp, other_languages)

    def detect_ads(self, path: Path, progress_title: str = "") -> Result:
        if path.suffix.lower() in transcripts.SUFFIXES:
            sentences, duration = transcripts.read_transcript(path)
            batches = iter_evidence_batches(
                self._tagger, [Passage(duration, sentences)], self._tagger.load_calibration("thorough")
            )
            return self._decode_evidence(batches)
        with _open_as_mp3(path) as frame_index:
            return self._decode_evidence(
                self._analyse_audio(frame_index, progress_title), find_embedded_sponsors(frame_index)
            )

    def transcribe_file(self, path: Path, progress_title: str) -> list[TimedText]:
        if path.suffix.lower() in transcripts.SUFFIXES:
            return transcripts.read_transcript(path)[0]
        with _open_as_mp3(path) as frame_index:
            batches = self._analyse_audio(frame_index, progress_title)
            return [TimedText(*sentence[:3]) for batch in batches for sentence in batch.sentences]

    def cut_ads(self, input_path: Path, output_path: Path, progress_title: str = "") -> Result:
        with (
            _open_as_mp3(input_path) as frame_index,
            replace_atomically(output_path) as temporary_path,
            temporary_path.open("wb") as output_file,
        ):
            result = self._decode_evidence(
                self._analyse_audio(frame_index, progress_title), find_embedded_sponsors(frame_index)
            )
            cut_audio(frame_index, get_cut_spans(result.ads)).write_audio(frame_index.path, output_file)
        return result

    @cached_property
    def _tagger(self) -> TextModel:
        return load_model(self._settings.tagger)

    @cached_property
    def _pipeline(self) -> AnalysisPipeline:
        from skipcast.models.pipeline import AnalysisPipeline

        return AnalysisPipeline(self._settings)

    def _decode_evidence(self, batch_stream: Iterable[EvidenceBatch], overrides: Sequence[Override] = ()) -> Result:
        batches = list(batch_stream)
        decoder = Decoder(self._policy, batches)
        decoder.set_overrides(overrides)
        result = decoder.get_result()
        sentences = (sentence for batch in batches for sentence in batch.sentences)
        result.ads = assign_sponsors(result.ads, sentences, self._settings.advertisers)
        return result

    def _analyse_audio(self, frame_index: FrameIndex, progress_title: str) -> Iterator[EvidenceBatch]:
        pipeline, console = self._pipeline, Console(stderr=True)
        is_thorough = self._is_thorough or pipeline.is_always_thorough or frame_index.duration < MIN_SKIM_SECONDS
        progress = Progress(console=console, transient=True, disable=not console.is_terminal)
        with frame_index.path.open("rb") as file, progress:
            task_id = progress.add_task(escape(progress_title), total=frame_index.duration)
            for batch in pipeline.analyse_audio(
                iter(partial(file.read, 1 << 16), b""), "thorough" if is_thorough else "skim"
            ):
                yield batch
                progress.update(task_id, completed=batch.until)


@contextmanager
def _open_as_mp3(path: Path) -> Iterator[FrameIndex]:
    from skipcast.audio.media import transcode_file

    with tempfile.TemporaryDirectory() as temporary_directory:
        frame_index = FrameIndex(path if is_mp3(path) else Path(temporary_directory, "transcoded.mp3"))
        if frame_index.path != path:
            with frame_index.path.open("wb") as mp3_file:
                transcode_file(path, mp3_file)
        frame_index.scan_frames()
        yield frame_index
