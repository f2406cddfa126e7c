"""The tagger: a two-stage encoder over token windows, and a GRU over sentences. Attributes are checkpoint keys."""

import torch
from torch import Tensor, nn
from transformers import AutoModel

from skipcast.core.evidence import KINDS

CLASS_COUNT = 1 + len(KINDS)


class ShallowEncoder(nn.Module):
    """The encoder's first layers, and a gate that predicts from their output which tokens are in an ad."""

    def __init__(self, embeddings: nn.Module, layers: nn.ModuleList, embedding_size: int) -> None:
        super().__init__()
        self.embeddings, self.layers = embeddings, nn.Sequential(*layers)
        self.gate = nn.Linear(embedding_size, 1)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the hidden states and gate logits. `tokens` is never padded, so no attention mask is needed."""
        hidden_states = self.layers(self.embeddings(input_ids=tokens, token_type_ids=torch.zeros_like(tokens)))
        return hidden_states, self.gate(hidden_states)[..., 0]


class SentenceContextNetwork(nn.Module):
    def __init__(self, embedding_size: int, hidden_size: int = 96) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(embedding_size)
        self.alone = nn.Linear(embedding_size, CLASS_COUNT + 1)
        self.recurrent = nn.GRU(embedding_size + 1, hidden_size, bidirectional=True)
        self.together = nn.Linear(2 * hidden_size, CLASS_COUNT + 1)

    def forward(self, mean_states: Tensor, token_counts: Tensor) -> tuple[Tensor, Tensor]:
        """Map each sentence's mean state and token count to its logits with and without context.

        The logits are for show, for each kind, and for the start of an ad.
        """
        mean_states = self.norm(mean_states)
        hidden_states, _ = self.recurrent(torch.cat([mean_states, token_counts.log1p()[:, None] - 2], dim=1)[:, None])
        local_logits = self.alone(mean_states)
        return local_logits + self.together(hidden_states[:, 0]), local_logits


class GatedTaggerNetwork(nn.Module):
    rest: Tensor  # The mean deep state of easy negatives, used where the deep layers are skipped.

    def __init__(self, base_model: str) -> None:
        super().__init__()
        # ASR noise regularises instead of dropout, which is slow on a CPU.
        bert = AutoModel.from_pretrained(
            base_model,
            hidden_dropout_prob=0,
            attention_probs_dropout_prob=0,
            add_pooling_layer=False,
            attn_implementation="eager",  # 25% faster in bfloat16 on a CPU.
        )
        layers, self.embedding_size = bert.encoder.layer, int(bert.config.hidden_size)
        # Frozen embeddings keep tokens that are absent from the corpus aligned with the training tokens.
        bert.embeddings.requires_grad_(False)
        layers[: len(layers) // 6].requires_grad_(False)
        self.shallow = ShallowEncoder(bert.embeddings, layers[: len(layers) // 3], self.embedding_size)
        self.deep = nn.Sequential(*layers[len(layers) // 3 :])
        self.context = SentenceContextNetwork(self.embedding_size)
        self.register_buffer("rest", torch.zeros(self.embedding_size))
