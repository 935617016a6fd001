"""The single ops that `nn.MultiheadAttention` and `nn.TransformerEncoderLayer` call in inference."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .registry import KeptWholeError, decomposes

aten = torch.ops.aten

_PADDING_MASK = 1


def _attend(
    sources: tuple[Tensor, ...], heads: int, weights: tuple[Tensor, ...], mask: Tensor | None, mask_kind: int | None
) -> tuple[Tensor, Tensor]:
    """Gives the result, and each head's weights. Any element of the mask that is not 0 hides a key."""
    in_weight, in_bias, out_weight, out_bias = weights
    if sources[0].dim() != 3 or (mask is not None and mask.dim() not in (2, 4)):
        raise KeptWholeError
    if sources[0] is sources[1] is sources[2]:
        parts = F.linear(sources[0], in_weight, in_bias).chunk(3, -1)
    else:
        parts = tuple(map(F.linear, sources, in_weight.chunk(3), in_bias.chunk(3)))
    queries, keys, values = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
    if mask is not None:
        hidden = mask[:, None, None] if mask_kind == _PADDING_MASK and mask.dim() == 2 else mask
        scores = scores.masked_fill(hidden != 0, -math.inf)
    shares = scores.softmax(-1)
    return F.linear((shares @ values).transpose(1, 2).flatten(2), out_weight, out_bias), shares


@decomposes(aten._native_multi_head_attention.default)
def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    result, shares = _attend((query, key, value), heads, (in_weight, in_bias, out_weight, out_bias), mask, mask_type)
    return result, (shares.mean(1) if average_attn_weights else shares) if need_weights else None


@decomposes(aten._transformer_encoder_layer_fwd.default)
def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (uses_gelu, norms_first, eps), norms, dense = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    mask, mask_kind = (*rest[15:], None, None)[:2]

    def attend(y: Tensor) -> Tensor:
        return _attend((y, y, y), heads, projections, mask, mask_kind)[0]

    def feed_forward(y: Tensor) -> Tensor:
        hidden = F.linear(y, *dense[:2])
        return F.linear(F.gelu(hidden) if uses_gelu else hidden.relu(), *dense[2:])

    for block, norm in ((attend, norms[:2]), (feed_forward, norms[2:])):
        normalized = F.layer_norm(x if norms_first else x + block(x), [width], norm[0], norm[1], eps)
        x = x + block(normalized) if norms_first else normalized
    return x
