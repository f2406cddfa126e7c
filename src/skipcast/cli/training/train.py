"""The `train` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from skipcast.cli.options import load_settings
from skipcast.cli.training.options import ExtrasOption, Segmentation, SourcesOption, reject_options, require_extra
from skipcast.core.errors import SkipcastError

TAGGER_BASE_MODEL, RADIA_BASE_MODEL = "sentence-transformers/all-MiniLM-L12-v2", "FacebookAI/xlm-roberta-base"
TAGGER_STEPS = 3600
DEFAULT_CONTEXT_SENTENCES = 8  # The context size with the highest F0.5 in Wolf's experiments.

TEXT_MODELS, WINDOW_MODELS = ("tagger", "radia", "bayes"), ("radia", "bayes")
AUDIO_MODELS, AUDIO_NETWORKS = ("superlocal", "local", "svm"), ("superlocal", "local")
MODELS_BY_OPTIONS = {
    ("extras",): (*TEXT_MODELS, "names"),
    ("source",): TEXT_MODELS,
    ("gazetteer",): ("names",),
    ("base",): ("tagger", "radia", *AUDIO_NETWORKS),
    ("steps",): ("tagger", "radia"),
    ("ad_share",): ("radia", *AUDIO_MODELS),
    ("multilingual",): ("tagger",),
    ("window", "inference_window", "segmentation"): WINDOW_MODELS,
    ("layers", "freeze_embeddings"): ("radia",),
    ("embedding", "modality"): AUDIO_NETWORKS,
    ("context",): ("superlocal",),
    ("threshold", "beta", "test"): AUDIO_MODELS,
}


def train_model(
    typer_context: typer.Context,
    corpus_paths: Annotated[
        list[Path], typer.Argument(metavar="CORPUS...", help="Transcript files, or directories of labelled audio.")
    ],
    output_directory: Annotated[Path, typer.Option("--output", "-o", metavar="DIR")],
    model: Annotated[
        Literal["tagger", "radia", "bayes", "superlocal", "local", "svm", "names"] | None,
        typer.Option(help="One of the models above.", metavar="NAME"),
    ] = None,
    extras: ExtrasOption = None,
    source: SourcesOption = None,
    gazetteer: Annotated[
        Path | None, typer.Option(help="Names: the labelled films.", metavar="FILMS.csv", exists=True, dir_okay=False)
    ] = None,
    base: Annotated[str | None, typer.Option(help="The pretrained encoder to fine-tune.", metavar="NAME")] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help=f"Tagger: {TAGGER_STEPS} by default. RadIA: three epochs.")
    ] = None,
    ad_share: Annotated[
        float | None, typer.Option(min=0.01, max=0.99, help="RadIA, audio: undersample show to this ad fraction.")
    ] = None,
    multilingual: Annotated[
        bool, typer.Option("--multilingual", help="Tagger: train the head for other languages.")
    ] = False,
    window: Annotated[int, typer.Option(min=1, max=120, help="RadIA, Bayes: training window in seconds.")] = 10,
    inference_window: Annotated[
        int, typer.Option(min=1, max=120, help="RadIA, Bayes: inference window in seconds.")
    ] = 40,
    segmentation: Annotated[
        Segmentation, typer.Option(help="RadIA, Bayes: non-exact windows keep sentences whole.")
    ] = "exact",
    layers: Annotated[int | None, typer.Option(min=1, help="RadIA: keep only the first layers.")] = None,
    freeze_embeddings: Annotated[
        bool, typer.Option("--freeze-embeddings", help="RadIA: do not train the embeddings.")
    ] = False,
    embedding: Annotated[
        Literal["whisper", "languagebind"], typer.Option(help="Audio: whisper, with MiniLM, runs on any CPU.")
    ] = "whisper",
    modality: Annotated[Literal["text", "audio", "both"], typer.Option(help="Audio: the input to classify.")] = "both",
    context: Annotated[
        int, typer.Option(min=2, max=32, help="Audio: sentences in a superlocal window.")
    ] = DEFAULT_CONTEXT_SENTENCES,
    threshold: Annotated[
        Literal["mtbfp", "youden", "fbeta", "roc"],
        typer.Option(help="Audio: follow each feed's MTBFP, or fix a threshold by another rule."),
    ] = "mtbfp",
    beta: Annotated[float, typer.Option(min=0.01, max=100, help="Audio: the beta of the fbeta rule.")] = 0.5,
    test: Annotated[
        Path | None,
        typer.Option(help="Audio: a test set, not used in training.", metavar="DIR", exists=True, file_okay=False),
    ] = None,
) -> None:
    """Train a model on transcripts, or on labelled audio.

    \b
    On transcripts, for SKIPCAST_TAGGER:
      tagger      Skipcast's own (the default)
      radia       XLM-RoBERTa, which classifies fixed-length windows
      bayes       Naive Bayes on the same windows, a baseline
    On labelled audio, for SKIPCAST_MULTIMODAL:
      superlocal  Classifies a sentence's text and audio in context (the default)
      local       Classifies a sentence without context
      svm         An SVM on spectral features, a baseline
    On transcripts, with --gazetteer and --extras:
      names       The lexicon, and the models that find sponsors and mentions

    A directory of labelled audio has Audacity labels or a Label Studio export, and a subdirectory for each show;
    `skipcast export` writes one. After an interruption, the tagger and the audio models resume from disk.
    """
    if missing_paths := [path for path in corpus_paths if not path.exists()]:
        raise SkipcastError(f"The corpus path {missing_paths[0]} does not exist.")
    model = model or ("superlocal" if corpus_paths[0].is_dir() else "tagger")
    if mismatched_paths := [path for path in corpus_paths if path.is_dir() != (model in AUDIO_MODELS)]:
        expected_input = "directories of labelled audio" if model in AUDIO_MODELS else "transcript files"
        raise SkipcastError(f"The model {model} is trained on {expected_input}, not {mismatched_paths[0]}.")
    for parameter_names, supported_models in MODELS_BY_OPTIONS.items():
        reject_options(
            typer_context,
            [] if model in supported_models else parameter_names,
            f"--model {' or '.join(supported_models)}",
        )

    if model in AUDIO_MODELS:
        reject_options(typer_context, ["base"] if embedding == "whisper" else [], "--embedding languagebind")
        reject_options(typer_context, ["beta"] if threshold != "fbeta" else [], "--threshold fbeta")
        with require_extra("train"):
            from skipcast.training.experiments.multimodal.training import MultimodalConfig, train_classifier

        if model == "svm":
            config = MultimodalConfig(
                "spectral", modality="audio", ad_share=ad_share, threshold_rule=threshold, beta=beta
            )
        else:
            config = MultimodalConfig(
                embedding, base, modality, 1 if model == "local" else context, ad_share, threshold, beta
            )
        print(train_classifier(corpus_paths, output_directory, config, load_settings(), test))
        print(f"To use it, set SKIPCAST_MULTIMODAL={output_directory.resolve()}")
        return

    if model == "names":
        if not (gazetteer and extras):
            raise SkipcastError("--model names requires --gazetteer FILMS.csv and --extras DIR with films.jsonl.")
        with require_extra("train"):
            from skipcast.training.entities.train import train_name_models

        train_name_models(corpus_paths, extras, gazetteer, output_directory)
        return

    from skipcast.models.experimental.windowed.model import WindowedMetadata
    from skipcast.models.interfaces import WINDOWED_CONFIG_FILENAME
    from skipcast.training.data.corpus import filter_corpus_by_source

    # A directory with a window classifier's metadata file loads as that classifier, regardless of its other files.
    if (output_directory / ("deep.onnx" if model in WINDOW_MODELS else WINDOWED_CONFIG_FILENAME)).exists():
        raise SkipcastError(f"{output_directory} contains a different model type. Choose another --output.")
    with require_extra("train"), filter_corpus_by_source(corpus_paths, source or ()) as filtered_paths:
        if model == "radia" or model == "bayes":
            from skipcast.training.experiments import windowed

            fit_function: windowed.FitFunction = windowed.fit_bayes
            if model == "radia":
                from skipcast.training.experiments.radia import RadiaTrainingConfig

                fit_function = RadiaTrainingConfig(
                    base or RADIA_BASE_MODEL, layers, freeze_embeddings, ad_share, steps
                ).fit_model
            metadata = WindowedMetadata(model=model, seconds=inference_window, segmentation=segmentation)
            windowed.train_window_classifier(filtered_paths, extras, output_directory, metadata, window, fit_function)
        elif multilingual:
            from skipcast.training.tagger.multilingual import train_multilingual_head

            train_multilingual_head(filtered_paths, extras, output_directory)
        else:
            from skipcast.training.tagger.train import train_tagger

            train_tagger(filtered_paths, extras, output_directory, base or TAGGER_BASE_MODEL, steps or TAGGER_STEPS)
