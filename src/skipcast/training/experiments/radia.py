"""Fine-tunes RadIA's classifier, with the paper's hyperparameters."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from skipcast.core.errors import ModelError
from skipcast.models.experimental.windowed.classifiers import RadiaClassifier
from skipcast.models.onnx_runtime import Array
from skipcast.training.experiments.undersampling import undersample_show
from skipcast.training.tagger.export import export_quantised
from skipcast.training.tagger.fit import has_bfloat16, update_weights
from skipcast.training.tagger.train import load_tokenizer

EPOCHS, LEARNING_RATE, WARMUP_SHARE, WEIGHT_DECAY = 3, 5e-5, 0.1, 0.01
BATCH_SIZE = 16
POOL_SIZE = 20 * BATCH_SIZE  # Windows are sorted by length within a pool, to minimise padding.
MAX_TOKENS = 512

log = logging.getLogger(__name__)


class RadiaNetwork(nn.Module):
    """An encoder with mean pooling and one output layer."""

    def __init__(self, base_model: str, layer_count: int | None) -> None:
        super().__init__()
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self.encoder = transformers.AutoModel.from_pretrained(base_model, attn_implementation="eager")
        if (layer_count or 0) > (max_layer_count := self.encoder.config.num_hidden_layers):
            raise ModelError(f"--layers is {layer_count}, but {base_model} has only {max_layer_count} layers.")
        self.encoder.encoder.layer = self.encoder.encoder.layer[:layer_count]
        self.head = nn.Linear(self.encoder.config.hidden_size, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        attention_mask = (tokens != self.encoder.config.pad_token_id).float()
        hidden_states = self.encoder.embeddings(tokens)
        for layer in self.encoder.encoder.layer:
            output = layer(hidden_states, (attention_mask[:, None, None] - 1) * 1e4)
            hidden_states = output[0] if isinstance(output, tuple) else output  # A tuple before transformers 5.
        log_odds: Tensor = self.head(
            (hidden_states * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True)
        )[:, 0]
        return log_odds


@dataclass(frozen=True)
class RadiaTrainingConfig:
    """Training options. A None field selects the paper's setting: all layers, all windows or three epochs."""

    base_model: str
    layer_count: int | None = None
    freeze_embeddings: bool = False
    ad_share: float | None = None
    step_count: int | None = None

    def fit_model(self, texts: Sequence[str], targets: Array, output_directory: Path) -> None:
        torch.manual_seed(0)
        tokenizer = load_tokenizer(self.base_model)
        tokenizer.enable_truncation(MAX_TOKENS)
        network = RadiaNetwork(self.base_model, self.layer_count)
        network.encoder.embeddings.requires_grad_(not self.freeze_embeddings)
        sampled_targets = undersample_show(targets, self.ad_share)
        examples = [
            (text, is_ad) for text, is_ad in zip(texts, sampled_targets.tolist(), strict=True) if not math.isnan(is_ad)
        ]
        _train_network(network, tokenizer, examples, self.step_count or EPOCHS * math.ceil(len(examples) / BATCH_SIZE))
        # Undo the shift in prior log odds that undersampling caused.
        network.head.bias.data += math.log((sampled_targets == 0).sum() / (targets == 0).sum())
        graph_path, tokenizer_path = (output_directory / name for name in RadiaClassifier.FILE_NAMES)
        export_quantised(network.cpu().eval(), {"tokens": torch.tensor([tokenizer.encode("An ad.").ids])}, graph_path)
        tokenizer.save(str(tokenizer_path), pretty=False)


def _train_network(
    network: RadiaNetwork, tokenizer: Tokenizer, examples: list[tuple[str, float]], step_count: int
) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network.to(device).train()
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: min(1, (step + 1) / (WARMUP_SHARE * step_count), (1 - step / step_count) / (1 - WARMUP_SHARE)),
    )
    loss_history = []
    for step, batch in zip(range(1, step_count + 1), _iter_batches(examples), strict=False):
        token_sequences = [torch.tensor(tokenizer.encode(text).ids) for text, _ in batch]
        tokens = pad_sequence(token_sequences, batch_first=True, padding_value=network.encoder.config.pad_token_id)
        targets = torch.tensor([target for _, target in batch], device=device)
        with torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device)):
            loss = binary_cross_entropy_with_logits(network(tokens.to(device)), targets)
        update_weights(network, loss, scheduler)
        loss_history.append(loss.item())
        if step % 50 == 0:
            log.info("Step %d of %d: loss %.3f", step, step_count, sum(loss_history[-50:]) / 50)


def _iter_batches(examples: list[tuple[str, float]]) -> Iterator[list[tuple[str, float]]]:
    rng = Random(0)
    while True:
        rng.shuffle(examples)
        for start_index in range(0, len(examples), POOL_SIZE):
            pool = sorted(examples[start_index : start_index + POOL_SIZE], key=lambda example: len(example[0]))
            batches = [pool[i : i + BATCH_SIZE] for i in range(0, len(pool), BATCH_SIZE)]
            yield from rng.sample(batches, len(batches))
