"""The peer of the engine's benchmarks: a Transformer of the same size, with a preallocated KV cache.

It has the engine's transposed weights, feed-forward layers, heads and lean decoding, so that only the memory
differs. Its positions are a learned table, which costs a step less than rotating the keys would.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from langgraph_trimemory.engine import TRNConfig
from langgraph_trimemory.engine.layers.block import FeedForward
from langgraph_trimemory.engine.layers.linear import Linear, Residual
from langgraph_trimemory.engine.layers.window import count_heads
from langgraph_trimemory.engine.models.bare import bare


class Layer(nn.Module):
    def __init__(self, config: TRNConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.d_model)
        self.project = Linear(config.d_model, 3 * config.d_model)
        self.output = Residual(config.d_model, config.d_model)
        self.feed_forward = FeedForward(config)

    def forward(self, x: Tensor, cache: Tensor, start: int) -> Tensor:
        _, batch, heads, _, width = cache.shape
        projected = self.project(self.norm(x)).view(batch, -1, 3, heads, width).permute(2, 0, 3, 1, 4)
        end = start + projected.shape[3]
        cache[:, :, :, start:end] = projected[1:]
        keys, values = cache[:, :, :, :end]
        read = F.scaled_dot_product_attention(projected[0], keys, values, is_causal=start == 0)
        return self.feed_forward(self.output(x, read.transpose(1, 2).reshape(x.shape)))


class Transformer(nn.Module):
    def __init__(self, config: TRNConfig, length: int) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.places = nn.Parameter(torch.randn(length, config.d_model))
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.n_layers))
        self.norm = nn.LayerNorm(config.d_model)
        self.head = Linear(config.d_model, config.vocab_size)

    def new_cache(self, batch: int, length: int, device: str = "cpu") -> Tensor:
        """[L, 2, B, H, length, d / H]."""
        heads = count_heads(self.config.d_model)
        return torch.zeros(self.config.n_layers, 2, batch, heads, length, self.config.d_model // heads, device=device)

    @torch.inference_mode()
    def forward(self, ids: Tensor, cache: Tensor, start: int) -> Tensor:
        """The last token's logits [B, V]. `ids` is a whole prompt at `start` 0, or else one token a row."""
        x = (self.embedding(ids) + self.places[start : start + ids.shape[1]]).flatten(0, 1)
        for layer, held in zip(self.layers, cache, strict=True):
            x = layer(x, held, start)
        return self.head(self.norm(x.unflatten(0, ids.shape)[:, -1]))

    def generate(self, token: Tensor, count: int, cache: Tensor, start: int) -> Tensor:
        tokens, model = [], bare(self)
        for step in range(count):
            token = model.forward(token, cache, start + step).argmax(-1, keepdim=True)
            tokens.append(token)
        return torch.cat(tokens, 1)
