"""Exports that keep state, the names of their tensors, and the example that generates text."""

import collections
import dataclasses
import runpy
import subprocess

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.testing import assert_close
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import fuse_mlir
from test_export import ROOT, RUNTIME


def loaded(folder, program):
    fuse_mlir.export(program, folder / "net")
    return fuse_mlir.load(folder / "net")


class Tracker(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)
        self.recent = nn.Buffer(torch.rand(4, 3).t(), persistent=False)
        self.last = self.latest = nn.Buffer(torch.zeros(4))
        self.rate = nn.Parameter(torch.ones(()), requires_grad=False)

    def forward(self, x):
        before = self.recent.sum(0) + self.latest
        self.recent.copy_(torch.cat((self.recent[1:], x[:1])))
        self.last.copy_(x[1])
        self.rate.mul_(0.5)
        return self.norm(x) * self.rate + before


@torch.no_grad()
def test_state_follows_eager(tmp_path):
    model, xs = Tracker(), torch.randn(4, 5, 4)
    net = loaded(tmp_path, torch.export.export(model, (xs[0].clone(),)))
    expected = [model(x) for x in xs]
    assert_close([torch.from_dlpack(net(x)) for x in xs], expected)
    state = {name: torch.from_dlpack(tensor) for name, tensor in net.state().items()}
    assert_close(state, dict(model.named_buffers(), rate=model.rate))
    assert_close(torch.from_dlpack(net.instance()(xs[0])), expected[0])
    net.reset()
    assert_close(torch.from_dlpack(net(xs[0])), expected[0])


def test_every_write_takes_what_its_source_held_before(tmp_path):
    class Delay(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second, self.third = (nn.Buffer(torch.rand(2, 2)) for _ in range(3))

        def forward(self, x, a, b):
            b.copy_(a)
            a.copy_(self.third)
            self.third.copy_(self.second.t())
            self.second.copy_(self.first)
            self.first.copy_(x * 2)
            return x + 1

    model, got = Delay(), [torch.randn(2, 2) for _ in range(3)]
    expected = [x.clone() for x in got]
    net = loaded(tmp_path, torch.export.export(model, tuple(expected)))
    for _ in range(5):
        assert_close([torch.from_dlpack(net(*got)), *got], [model(*expected), *expected])


def test_state_that_shares_memory_is_refused(tmp_path):
    class Halves(nn.Module):
        def __init__(self):
            super().__init__()
            self.whole = nn.Buffer(torch.zeros(4))
            self.half_ = nn.Buffer(self.whole[2:])

        def forward(self, x):
            self.whole.add_(x)
            return self.half_ * 2

    with pytest.raises(RuntimeError, match="'whole' and 'half_' share memory"):
        fuse_mlir.export(torch.export.export(Halves(), (torch.ones(4),)), tmp_path / "net")


def tiny_llama():
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = AutoConfig.for_model("llama", num_hidden_layers=1, vocab_size=90, initializer_range=0.3, **sizes)
    return AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize("is_strict", [True, False])
def test_static_cache_of_transformers(tmp_path, is_strict):
    model, ids, sizes = tiny_llama(), torch.randint(90, (1, 12)), Dim("n", max=11)
    model.generation_config.cache_implementation = "static"
    with torch.no_grad():
        program = torch.export.export(
            TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=12),
            (),
            {"input_ids": ids[:, :3].clone(), "cache_position": torch.arange(3)},
            dynamic_shapes={"input_ids": {1: sizes}, "cache_position": {0: sizes}},
            strict=is_strict,
        )
    net = loaded(tmp_path, program)
    parts = [net(input_ids=ids[:, places], cache_position=places) for places in torch.arange(12).split([7, 1, 1, 3])]
    assert_close(torch.cat(list(map(torch.from_dlpack, parts)), 1), model(ids).logits, rtol=1e-4, atol=1e-4)
    with pytest.raises(RuntimeError, match="exported only for"):
        net(ids, torch.arange(12))
    with pytest.raises(IndexError):
        net(ids[:, :1], torch.tensor([12]))
    with pytest.raises(RuntimeError, match="reset the state"):
        net(ids[:, :1], torch.tensor([0]))


Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass
class Result:
    total: torch.Tensor
    absent: None
    parts: list


torch.export.register_dataclass(Result)


def test_names_are_those_of_forward(tmp_path):
    class Named(nn.Module):
        def __init__(self):
            super().__init__()
            self.X = nn.Buffer(torch.ones(2))

        def forward(self, X, factor, pair, *, extra):  # noqa: N803
            return Result(X * factor + self.X, None, [pair.low, pair.high + extra["é"]])

    x, low, high, more = (torch.randn(2) for _ in range(4))
    net = loaded(tmp_path, torch.export.export(Named(), (x, 3, Pair(low, high)), {"extra": {"é": more}}))
    assert [port.name for port in net.inputs] == ["X", "pair.low", "pair.high", "extra.é"]
    assert [port.name for port in net.outputs] == ["total", "parts.0", "parts.1"]
    assert_close(list(map(torch.from_dlpack, net(x, low, high, more))), [x * 3 + 1, low, high + more])
    assert "net_input_pair_high = 2," in (tmp_path / "net.h").read_text()


def test_four_bits_are_packed_for_any_cpu(tmp_path):
    layer = runpy.run_path(f"{ROOT}/examples/export/smollm2.py")["Int4"](torch.randn(128, 576))
    program = torch.export.export(layer, (torch.randn(1, 576),))
    for cpu in ("icelake-server", "neoverse-v2"):
        fuse_mlir.export(program, tmp_path / "net", cpu=cpu)
        assert "first run" not in (tmp_path / "net.h").read_text()
        assert (tmp_path / "net.weights").stat().st_size < 1.3 * layer.codes.numel()


def test_the_decoder_example_gives_the_tokens_of_eager(tmp_path):
    example, model, prompt = runpy.run_path(f"{ROOT}/examples/export/smollm2.py"), tiny_llama(), [5, 80, 17]
    example["quantize"](model)
    tokens = model.generate(torch.tensor([prompt]), max_length=25, do_sample=False, eos_token_id=None)[0, 3:].tolist()
    assert len(set(tokens)) > 5
    example["write_files"](example["Decoder"](model, 24), [b"%d " % token for token in range(90)], prompt, tmp_path)
    subprocess.run(["gcc", ROOT / "examples/export/generate.c", "smollm2.o", *RUNTIME], cwd=tmp_path, check=True)
    with (tmp_path / "prompt.txt").open() as numbers:
        text = subprocess.check_output(["./a.out", "smollm2.weights", "vocabulary.bin"], stdin=numbers, cwd=tmp_path)
    assert list(map(int, text.split())) == tokens
    codes = sum(layer.codes.numel() for layer in model.modules() if hasattr(layer, "codes"))
    assert (tmp_path / "smollm2.weights").stat().st_size < 1.5 * codes
