"""The tagger's training loop, and the loss and optimiser functions shared with other networks."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from skipcast.core.files import replace_atomically
from skipcast.models.tagger.sliding_window import WINDOW_TOKENS
from skipcast.training.tagger.examples import SHOW_CLASS, UNKNOWN_CLASS, ExampleSampler, LabelledTranscript
from skipcast.training.tagger.network import CLASS_COUNT, GatedTaggerNetwork

WINDOWS_PER_EXAMPLE = 4
BATCH_SIZE = 4
ENCODER_LEARNING_RATE, HEAD_LEARNING_RATE = 7e-5, 1e-3
CHECKPOINT_STEPS = 100

EncodedExample = tuple[Tensor, list[int], LabelledTranscript]  # Token windows, token counts and sentences.

log = logging.getLogger(__name__)


def fit_tagger(
    base_model: str, tokenizer: Tokenizer, sampler: ExampleSampler, step_count: int, checkpoint_path: Path
) -> GatedTaggerNetwork:
    """Train for `step_count` steps, resuming from `checkpoint_path` if present. Return the EMA of the weights."""
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = GatedTaggerNetwork(base_model).to(device)
    ema_function = get_ema_multi_avg_fn(1 - min(1, 8 / step_count))  # type: ignore[no-untyped-call]
    averaged_model = AveragedModel(network, multi_avg_fn=ema_function)
    parameter_groups = [
        {"params": [*network.shallow.layers.parameters(), *network.deep.parameters()], "lr": ENCODER_LEARNING_RATE},
        {"params": [*network.shallow.gate.parameters(), *network.context.parameters()], "lr": HEAD_LEARNING_RATE},
    ]
    optimiser = torch.optim.AdamW(parameter_groups, weight_decay=0.01, fused=True)
    scheduler = LambdaLR(optimiser, lambda step: min((step + 1) / (0.05 * step_count), 1 - 0.9 * step / step_count))
    components: tuple[Any, ...] = (network, averaged_model, optimiser, scheduler)
    if checkpoint_path.exists():
        for component, state in zip(components, torch.load(checkpoint_path, map_location=device), strict=True):
            component.load_state_dict(state)
        sampler.rng.seed(scheduler.last_epoch)
    examples, losses = iter_encoded_examples(sampler, tokenizer), []
    for step in range(scheduler.last_epoch + 1, step_count + 1):
        loss = _compute_batch_loss(network, [next(examples) for _ in range(BATCH_SIZE)], device)
        update_weights(network, loss, scheduler)
        averaged_model.update_parameters(network)
        losses.append(loss.item())
        if step % CHECKPOINT_STEPS == 0:
            log.info("Step %d of %d: loss %.3f", step, step_count, sum(losses[-100:]) / len(losses[-100:]))
            with replace_atomically(checkpoint_path) as temporary_path, temporary_path.open("wb") as file:
                torch.save([component.state_dict() for component in components], file)
    network.load_state_dict(averaged_model.module.state_dict())
    return network.cpu().eval()


def update_weights(network: nn.Module, loss: Tensor, scheduler: LambdaLR) -> None:
    """Backpropagate `loss`, clip the gradient norm to 1, and step the optimiser and `scheduler`."""
    torch.autograd.backward(loss)
    nn.utils.clip_grad_norm_(network.parameters(), 1)
    scheduler.optimizer.step()
    scheduler.optimizer.zero_grad()
    scheduler.step()


def iter_encoded_examples(sampler: ExampleSampler, tokenizer: Tokenizer) -> Iterator[EncodedExample]:
    cls_id, sep_id = tokenizer.encode("").ids
    while True:
        tokens: list[int] = []
        token_counts, labelled_sentences = [], []
        while remaining_count := WINDOWS_PER_EXAMPLE * WINDOW_TOKENS - len(tokens):
            for sentence in sampler.sample_example():
                if token_ids := tokenizer.encode(sentence.text, add_special_tokens=False).ids[:remaining_count]:
                    tokens += token_ids
                    remaining_count -= len(token_ids)
                    token_counts.append(len(token_ids))
                    labelled_sentences.append(sentence)
        windows = [[cls_id, *tokens[i : i + WINDOW_TOKENS], sep_id] for i in range(0, len(tokens), WINDOW_TOKENS)]
        yield torch.tensor(windows), token_counts, labelled_sentences


def _compute_batch_loss(network: GatedTaggerNetwork, batch: list[EncodedExample], device: str) -> Tensor:
    with torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device)):
        shallow_states, gate_logits = network.shallow(torch.cat([windows for windows, _, _ in batch]).to(device))
        states = torch.cat([network.deep(shallow_states), gate_logits[..., None]], dim=2).float()
    total_loss = torch.zeros((), device=device)
    for example_states, (_, token_counts, labelled_sentences) in zip(
        torch.split(states[:, 1:-1], WINDOWS_PER_EXAMPLE), batch, strict=True
    ):
        pooled_states = torch.stack(
            [token_states.mean(0) for token_states in torch.split(example_states.flatten(0, 1), token_counts)]
        )
        mean_states, mean_gate_logits = pooled_states[:, :-1], pooled_states[:, -1]
        count_tensor = torch.tensor(token_counts, dtype=torch.float32, device=device)
        labels = torch.tensor([sentence.label for sentence in labelled_sentences], device=device)
        starts_ad = torch.tensor([float(sentence.starts_ad) for sentence in labelled_sentences], device=device)
        context_logits, local_logits = network.context(mean_states, count_tensor)
        gate_loss = binary_cross_entropy_with_logits(mean_gate_logits, (labels > SHOW_CLASS).float(), reduction="none")
        losses = compute_loss(context_logits, labels, starts_ad) + 0.4 * compute_loss(local_logits, labels, starts_ad)
        losses = losses + 0.25 * gate_loss * (labels != UNKNOWN_CLASS)
        total_loss = total_loss + (losses * count_tensor.sqrt()).sum() / count_tensor.sqrt().sum()
        if (is_easy_negative := (labels == SHOW_CLASS) & (mean_gate_logits < -1)).any():
            network.rest.lerp_(mean_states[is_easy_negative].detach().mean(0), 0.01)
    return total_loss / len(batch)


def has_bfloat16(device: str) -> bool:
    """Return whether `device` supports bfloat16 natively. Emulated bfloat16 is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def compute_loss(logits: Tensor, labels: Tensor, starts_ad: Tensor) -> Tensor:
    """Return each sentence's weighted sum of the binary ad loss, the kind loss and the ad-start loss."""
    class_logits = logits[:, :CLASS_COUNT]
    binary_logits = torch.stack([class_logits[:, SHOW_CLASS], class_logits[:, SHOW_CLASS + 1 :].logsumexp(1)], dim=1)
    ad_loss = cross_entropy(binary_logits, labels.clamp(max=1), ignore_index=UNKNOWN_CLASS, reduction="none")
    kind_loss = cross_entropy(class_logits, labels, ignore_index=UNKNOWN_CLASS, reduction="none")
    start_loss = binary_cross_entropy_with_logits(logits[:, CLASS_COUNT], starts_ad, reduction="none")
    return 0.6 * ad_loss + 0.4 * kind_loss + 0.4 * start_loss * (labels > SHOW_CLASS)
