"""Gradients of the layers, whole training runs, and training across processes."""

import copy
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import fuse_mlir
from parity import assert_same, check_gradients, compiled, sample

SUITE = Path(__file__).parents[2] / "tools/benchmark/suites/training.py"
IDS = torch.tensor([4, 0, 1, 4, 4, 2, 1])


def _attend(**options):
    return lambda *inputs: F.scaled_dot_product_attention(*inputs, **options)


# Each function has the sizes of its inputs beside it.
LAYERS = {
    "convolution": {
        "strided": (lambda x, w, b: F.conv2d(x, w, b, 2, 1), [(3, 4, 8, 11), (6, 4, 3, 3), (6,)]),
        "grouped": (lambda x, w: F.conv1d(x, w, None, 3, 4, 2, 2), [(2, 4, 21), (6, 2, 3)]),
        "depthwise": (lambda x, w: F.conv3d(x, w, groups=2), [(2, 2, 4, 5, 6), (2, 1, 2, 3, 2)]),
        "transposed": (lambda x, w: F.conv_transpose2d(x, w, None, (2, 1), 1, 1, 2, 2), [(2, 4, 5, 6), (4, 3, 3, 2)]),
    },
    "attention": {
        "causal": (_attend(is_causal=True), [(2, 2, 17, 8)] * 3),
        "shared heads": (_attend(enable_gqa=True, scale=0.3), [(1, 4, 5, 8), (1, 2, 19, 8), (1, 2, 19, 8)]),
        "hidden row": (_attend(attn_mask=torch.ones(5, 5).tril(-1) > 0), [(1, 2, 5, 8)] * 3),
    },
    "selection": {
        "max pool": (lambda x: (F.max_pool2d(x, 3, 2, 1), F.adaptive_max_pool3d(x, 2)), [(2, 3, 8, 9)]),
        "embedding": (lambda table: F.embedding(IDS, table, padding_idx=1), [(5, 19)]),
        "bags": (
            lambda table: [F.embedding_bag(IDS, table, IDS[1:3] * 3, mode=m, padding_idx=2) for m in ("mean", "max")],
            [(5, 19)],
        ),
        "loss": (lambda x: F.cross_entropy(x, IDS, torch.arange(5.0), ignore_index=2), [(7, 5)]),
        "padding": (lambda x: F.pad(x, (2, -1, 1, 3), mode="replicate"), [(2, 5, 9)]),
        "upsampling": (lambda x: F.interpolate(x, (7, 13), mode="bilinear"), [(1, 2, 5, 9)]),
        "top-k": (lambda x: x.topk(3).values.cumsum(0), [(4, 19)]),
    },
}


@pytest.mark.parametrize("group", LAYERS)
def test_gradients(group):
    cases = LAYERS[group]

    def layers(*inputs):
        remaining = iter(inputs)
        return {name: case(*[next(remaining) for _ in shapes]) for name, (case, shapes) in cases.items()}

    check_gradients(layers, *[sample(*shape) for _, shapes in cases.values() for shape in shapes])


@pytest.mark.parametrize("name", ["resnet18", "gpt2"])
def test_twenty_steps_follow_eagers_loss(name):
    training = runpy.run_path(str(SUITE))
    task = training["TASKS"][name](small=True)
    ours, eager = (training["stepper"](task, wrap) for wrap in (compiled, lambda function: function))
    got, want = (torch.stack([step() for _ in range(20)]) for step in (ours, eager))
    torch.testing.assert_close(got, want, rtol=1e-2, atol=0)
    assert want[-1] < 0.9 * want[0]
    assert fuse_mlir.counters().compiles == 2


def test_autocast_trains_in_bfloat16():
    def layers(x, kernel, weight):
        with torch.autocast("cpu"):
            return F.linear(F.conv1d(x, kernel).relu().flatten(1), weight).log_softmax(-1)

    def gradients(function):
        return torch.autograd.grad(function(*inputs)[:, 0].float().sum(), inputs)

    inputs = [(sample(*shape) / 3).requires_grad_() for shape in ((8, 3, 9), (4, 3, 3), (5, 28))]
    torch.testing.assert_close(gradients(compiled(layers)), gradients(layers), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.falls_back("dynamo")
def test_optimizer_step_compiles_equal_kernels_once(foreach, caplog):
    def train(wrap):
        torch.manual_seed(0)
        parameters = [nn.Parameter(sample(70, 90)) for _ in range(12)]
        optimizer = torch.optim.AdamW(parameters, 0.1 if foreach else torch.tensor(0.1), foreach=foreach)
        step = wrap(optimizer.step) if wrap else optimizer.step
        for _ in range(3):
            for parameter in parameters:
                parameter.grad = sample(70, 90)
            step()
            optimizer.param_groups[0]["lr"] *= 1 if foreach else 0.5
        return parameters

    caplog.set_level("INFO", logger="fuse_mlir")
    assert_same(train(torch.compile(backend="fuse", options={"fallback": False})), train(None))
    assert fuse_mlir.counters().compiles == 1
    assert len({record.args[0] for record in caplog.records if hasattr(record, "origins")}) <= 6


@pytest.mark.falls_back("getitem", "run_and_save_rng_state", "run_with_rng_state")
def test_running_statistics_and_checkpointed_dropout():
    ours = nn.Sequential(nn.BatchNorm1d(9), nn.Dropout())
    eager, x = copy.deepcopy(ours), sample(40, 9)
    compiled(ours)(x)
    eager(x)
    assert_same(list(ours.buffers()), list(eager.buffers()))

    def recomputed(x):
        return torch.utils.checkpoint.checkpoint(lambda x: F.dropout(x) * x / 2, x, use_reentrant=False)

    x = torch.ones(500, requires_grad=True)
    y = compiled(recomputed, fallback=True)(x)
    assert_same(torch.autograd.grad(y.sum(), x), 2 * y.detach())


def test_two_processes_get_the_gradients_of_one(tmp_path):
    command = [sys.executable, str(Path(__file__).with_name("distributed_worker.py")), str(tmp_path / "store")]
    workers = [subprocess.Popen([*command, str(rank)], stderr=subprocess.PIPE, text=True) for rank in range(2)]
    try:
        errors = [worker.communicate(timeout=200)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], "\n".join(errors)


@pytest.mark.falls_back("dynamo")
def test_backward_inside_a_compiled_function_and_compiled_autograd():
    def step(x):
        (x.sin() * 2).sum().backward()

    for is_traced in (False, True):
        torch.compiler.reset()
        x = sample(19).requires_grad_()
        with torch._dynamo.config.patch(compiled_autograd=is_traced):
            torch.compile(step, backend="fuse")(x)
        assert_same(x.grad, 2 * x.detach().cos())


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("pack", [torch.Tensor.detach, torch.Tensor.contiguous])
def test_feature_maps_are_saved_with_channels_last(pack, dynamic):
    layers = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8, track_running_stats=False), nn.ReLU(), nn.Conv2d(8, 5, 3), nn.Tanh()
    )
    images, strides = torch.randn(2, 3, 11, 13), []

    def note(tensor):
        strides.extend([tensor.stride()] if tensor.shape == (2, 8, 9, 11) else [])
        return pack(tensor)

    want = layers(images)
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        got = torch.compile(layers, backend="fuse", dynamic=dynamic, options={"fallback": False})(images)
    assert set(strides) == {(792, 1, 88, 8)}
    torch.testing.assert_close(got, want, check_stride=True)
    gradients = [torch.autograd.grad(y.square().sum(), layers.parameters()) for y in (got, want)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("pack", [torch.Tensor.contiguous, lambda x: x.mT.contiguous().mT], ids=["rows", "columns"])
def test_hooks_may_change_the_strides_of_saved_views(pack, dynamic):
    def function(x, weight, gains):
        return ((x @ weight.t()) * gains).sin()

    given = [sample(5, 14)[:, ::2], sample(3, 11)[:, :7], sample(1, 3).expand(5, 3)]
    leaves = [tensor.requires_grad_() for tensor in given]
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        got = compiled(function, dynamic=dynamic)(*leaves)
    assert_same(*(torch.autograd.grad(y.sum(), leaves) for y in (got, function(*leaves))))


@pytest.mark.falls_back("aten.rand_like.default")
@pytest.mark.parametrize(("budget", "is_annotated"), [(0.0, False), (0.5, False), (0.0, True)])
def test_memory_budget_keeps_what_was_drawn(budget, is_annotated):
    def layers(x, weight):
        y = F.dropout(F.dropout(x @ weight, 0.5) @ weight, 0.5)
        return y * torch.rand_like(x) * torch.bernoulli(x.detach() / 2) * x

    def annotated(x, weight):
        with torch.autograd.graph.region_activation_memory_budget(budget):
            return layers(x, weight)

    x = torch.ones(40, 50, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=1.0 if is_annotated else budget):
        y = compiled(annotated if is_annotated else layers, fallback=True)(x, torch.eye(50))
        assert_same(torch.autograd.grad(y.sum(), x), 2 * y.detach())
