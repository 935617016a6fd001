"""Formats of weights: each is the tensors that it stores, and the formula that unpacks them."""

import torch
import torch.nn.functional as F

NF4 = torch.erfinv(torch.linspace(-0.94, 0.94, 16))


def octets(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


def signed(*shape):
    return octets(*shape).view(torch.int8)


def words(*shape):
    return octets(*shape, 4).view(torch.int32).squeeze(-1)


def scales(*shape, dtype=torch.float16):
    return (torch.randn(shape) / 50).to(dtype)


def halves(codes):
    return torch.cat((codes & 15, codes >> 4), -1)


def pairs(codes):
    return torch.stack((codes & 15, codes >> 4), -1).flatten(-2)


def fields(codes, bits, count):
    return ((codes[..., None] >> torch.arange(0, bits * count, bits, dtype=codes.dtype)) & (2**bits - 1)).flatten(-2)


def gptq(codes, zeros, scale):
    levels = fields(codes.t(), 4, 8).unflatten(1, (len(scale), -1))
    return (levels - fields(zeros, 4, 8).t()[: len(levels), :, None] - 1) * scale.t()[..., None].float()


FORMATS = {
    "f32": (lambda n, k: (torch.randn(n, k),), lambda w: w),
    "bf16": (lambda n, k: (torch.randn(n, k).bfloat16(),), lambda w: w.float()),
    "int8_by_row": (lambda n, k: (signed(n, k), scales(n, 1, dtype=torch.float32)), lambda q, s: q * s),
    "uint8_by_tensor": (lambda n, k: (octets(n, k), scales(1), octets(1)), lambda q, s, z: (q.float() - z) * s),
    "int8_by_group": (lambda n, k: (signed(n, k // 32, 32), scales(n, k // 32, 1)), lambda q, s: q.float() * s.float()),
    "halves": (lambda n, k: (octets(n, k // 32, 16), scales(n, k // 32, 1)), lambda q, s: (halves(q).float() - 8) * s),
    "halves_with_minimum": (
        lambda n, k: (octets(n, k // 32, 16), scales(n, k // 32, 1), scales(n, k // 32, 1)),
        lambda q, s, m: halves(q).float() * s + m,
    ),
    "halves_scaled_apart": (
        lambda n, k: (octets(n, k // 32, 16), scales(n, k // 32, 1)),
        lambda q, s: torch.cat((((q & 15).float() - 8) * s, ((q >> 4).float() - 8) * s), -1),
    ),
    "pairs_with_zeros": (
        lambda n, k: (octets(n, k // 64, 32), scales(n, k // 64, 1), signed(n, k // 64, 1) & 15),
        lambda q, s, z: (pairs(q).int() - z.int()).float() * s,
    ),
    "signed_pairs": (
        lambda n, k: (signed(n, k // 2), scales(n, k // 16)),
        lambda q, s: torch.stack((q << 4 >> 4, q >> 4), -1).flatten(1) * s.float().repeat_interleave(16, 1),
    ),
    "gptq": (lambda n, k: (words(k // 8, n), words(k // 64, -(-n // 8)), scales(k // 64, n)), gptq),
    "two_bits": (
        lambda n, k: (octets(n, k // 64, 16), scales(n, k // 64, 1)),
        lambda q, s: (fields(q, 2, 4) - 1.5) * s,
    ),
    "five_bits": (
        lambda n, k: (octets(n, k // 32, 16), octets(n, k // 32, 4), scales(n, k // 32, 1)),
        lambda q, high, s: ((halves(q) | fields(high, 1, 8) << 4).float() - 16) * s,
    ),
    "table": (
        lambda n, k: (octets(n, k // 64, 32), scales(n, k // 64, 1), NF4.clone()),
        lambda q, s, table: table[pairs(q).long()] * s,
    ),
    "rounded": (
        lambda n, k: (octets(n, k // 32, 16), scales(n, k // 32, 1, dtype=torch.bfloat16)),
        lambda q, s: ((halves(q).bfloat16() - 8) * s).float(),
    ),
}


class Quantized(torch.nn.Module):
    def __init__(self, name, outputs, inputs):
        super().__init__()
        make, self.unpack = FORMATS[name]
        for position, tensor in enumerate(make(outputs, inputs)):
            self.register_buffer(f"part{position}", tensor)

    def forward(self, x):
        return F.linear(x, self.unpack(*self._buffers.values()).flatten(1))
