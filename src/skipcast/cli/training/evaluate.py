"""The `calibrate` and `evaluate` commands."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from skipcast.cli.options import Mtbfp, TaggerDirectory, load_settings
from skipcast.cli.training.options import ExtrasOption, Segmentation, SourcesOption, reject_options, require_extra

CorpusArgument = Annotated[list[Path], typer.Argument(metavar="CORPUS...", help="JSON Lines of labelled episodes.")]

log = logging.getLogger(__name__)


def calibrate_model(
    corpus_paths: CorpusArgument,
    model_directory: Annotated[Path, typer.Option("--tagger", help="Weights from `skipcast train`.", metavar="DIR")],
    extras_directory: ExtrasOption = None,
) -> None:
    """Estimate a model's curve from threshold to MTBFP, on fully reviewed shows outside its training set."""
    with require_extra("evaluate"):
        from skipcast.training.evaluation.calibration import write_calibration

    for mode, calibration in write_calibration(corpus_paths, extras_directory, model_directory).items():
        print(
            mode,
            *(f"  threshold {threshold:.3f}: at least {mtbfp:.0f} min" for threshold, mtbfp in calibration.curve),
            sep="\n",
        )


def evaluate_model(
    typer_context: typer.Context,
    corpus_paths: CorpusArgument,
    extras_directory: ExtrasOption = None,
    source: SourcesOption = None,
    holdout_only: Annotated[bool, typer.Option("--holdout", help="Use only the shows in holdout.txt.")] = False,
    skim: Annotated[bool, typer.Option("--skim", help="Omit the words that a skim would not transcribe.")] = False,
    add_asr_noise: Annotated[bool, typer.Option("--misheard", help="Add simulated ASR errors.")] = False,
    other_languages: Annotated[bool, typer.Option("--other-languages", help="Use only non-English episodes.")] = False,
    inference_window: Annotated[
        int | None, typer.Option(min=1, max=120, help="RadIA, Bayes: score windows of this many seconds.")
    ] = None,
    segmentation: Annotated[
        Segmentation | None, typer.Option(help="RadIA, Bayes: score windows with this segmentation.")
    ] = None,
    plot_path: Annotated[
        Path | None, typer.Option("--plot", help="Plot recall against MTBFP.", metavar="FILE.png")
    ] = None,
    mtbfp: Mtbfp = None,
    tagger: TaggerDirectory = None,
) -> None:
    """Evaluate a model against labels, with bootstrap intervals, by show, by kind and on windows."""
    with require_extra("evaluate"):
        from skipcast.training.evaluation import report
        from skipcast.training.evaluation.runner import EvaluationRunner, make_fixed_calibration, select_episodes
    from skipcast.core.evidence import Mode
    from skipcast.detection.decoder import Policy
    from skipcast.models.evidence_stream import load_model
    from skipcast.models.experimental.windowed.model import WindowedModel
    from skipcast.models.experimental.windowed.windows import WindowLayout
    from skipcast.training.data.corpus import filter_corpus_by_source

    settings = load_settings(mtbfp=mtbfp, tagger=tagger)
    with filter_corpus_by_source(corpus_paths, source or ()) as filtered_paths:
        episodes = select_episodes(
            filtered_paths, extras_directory, holdout_only, add_asr_noise, is_english=not other_languages
        )
    model = load_model(settings.tagger)
    if isinstance(model, WindowedModel):
        reject_options(typer_context, ["skim"], "a tagger: a window classifier needs the full transcript")
        model.window_layout = WindowLayout(
            inference_window or model.window_layout.seconds, segmentation or model.window_layout.segmentation
        )
        print(f"The model classifies {model.window_layout} windows.")
    else:
        reject_options(typer_context, ["inference_window", "segmentation"], "a RadIA or Bayes model as --tagger")
    if not model.is_calibrated:
        log.warning("The model is not calibrated, so the threshold defaults to 0.5. Run `skipcast calibrate`.")
    mode: Mode = "skim" if skim else "thorough"
    runner = EvaluationRunner(
        model, episodes, mode, model.load_calibration(mode) if model.is_calibrated else make_fixed_calibration(0.5)
    )
    print(report.format_report(runner.evaluate_policy(Policy(settings.mtbfp, other_languages))))
    if plot_path:
        report.plot_recall(runner, plot_path)
