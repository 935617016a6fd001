"""The option `freeze`: what is done once, and when it is done again."""

import gc

import pytest
import torch
from torch import nn

import fuse_mlir
from parity import assert_same, sample


@pytest.fixture(autouse=True)
def _inference():
    with torch.no_grad():
        yield


def frozen(module):
    return torch.compile(module, backend="fuse", options={"freeze": True, "fallback": False})


def update_statistics(model, x):
    model.train()(x * 3 + 5)
    model.eval()


def step_fused_optimizer(model, x):
    with torch.enable_grad():
        model(x).square().sum().backward()
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()


def write_through_numpy(model, x):
    model[0].weight.detach().numpy()[:8] = 0


CHANGES = {
    "in_place": lambda model, x: model[0].weight[5, 3, 1, 1].add_(1),
    "new_data": lambda model, x: setattr(model[0].weight, "data", sample(32, 16, 3, 3)),
    "data": lambda model, x: model[0].weight.data.mul_(2),
    "one_element_of_small_data": lambda model, x: model[1].weight.data[17].zero_(),
    "numpy": write_through_numpy,
    "statistics": update_statistics,
    "fused_optimizer": step_fused_optimizer,
}


def convolution_and_norm():
    return nn.Sequential(nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32)).eval()


def test_ordinary_changes_are_seen():
    model, x = convolution_and_norm(), sample(2, 16, 5, 5)
    function = frozen(model)
    for name, change in CHANGES.items():
        before = function(x)
        change(model, x)
        assert not torch.allclose(before, model(x), atol=1e-2), name
        torch.testing.assert_close(function(x), model(x), rtol=1e-3, atol=1e-3, msg=name)
    assert fuse_mlir.counters().compiles == 1


def test_a_change_that_no_sample_covers_is_seen_after_a_drop():
    layer, x = nn.Linear(300, 200), sample(3, 300)
    function = frozen(layer)
    before = function(x)
    layer.weight.data[1, 7] += 1
    assert torch.equal(function(x), before)
    fuse_mlir.drop_packed_weights()
    assert_same(function(x), layer(x))


def test_instances_that_share_a_graph_keep_their_own_weights():
    x = sample(3, 19)
    function = frozen(lambda layer: layer(x))
    kept = nn.Linear(19, 40)
    for _ in range(8):  # Each is likely to get the addresses of the one before.
        layer = nn.Linear(19, 40)
        assert_same([function(layer), function(kept)], [layer(x), kept(x)])
        del layer
        gc.collect(0)
    assert fuse_mlir.counters().compiles == 1


def test_weights_made_in_inference_mode():
    with torch.inference_mode():
        layer, x = nn.Linear(19, 40), sample(3, 19)
        function = frozen(layer)
        assert_same([function(x), function(-x)], [layer(x), layer(-x)])
        layer.load_state_dict(nn.Linear(19, 40).state_dict())
        assert_same(function(x), layer(x))


def test_a_buffer_that_the_graph_writes_is_not_frozen():
    class Drifting(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Buffer(torch.ones(19, 40))

        def forward(self, x):
            return x @ self.weight.add_(1)

    function, eager, x = frozen(Drifting()), Drifting(), sample(3, 19)
    assert_same([function(x), function(x)], [eager(x), eager(x)])


def test_training_freezes_nothing():
    layer, x = nn.Linear(19, 40), sample(3, 19)
    function = frozen(layer)
    with torch.enable_grad():
        function(x)
        layer.weight.data.mul_(2)
        assert_same(function(x), layer(x))


def test_folded_batch_norm_and_joined_projections():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 1, bias=False))
            self.norm = nn.BatchNorm2d(8, affine=False)
            self.projections = nn.ModuleList(nn.Linear(8, width) for width in (16, 5, 40))

        def forward(self, x):
            rows = self.norm(self.stem(x)).flatten(2)[0].t()
            return [projection(rows).relu_() for projection in self.projections]

    block, x = Block().eval(), sample(1, 3, 7, 7)
    for tensor in [*block.stem[1].parameters(), *block.buffers()]:
        tensor.copy_(torch.rand(tensor.shape) + 0.5)
    function = frozen(block)
    assert_same([function(x), function(-x)], [block(x), block(-x)])


def test_weights_inside_a_branch():
    first, second = nn.Linear(19, 40), nn.Linear(19, 40)

    def either(x):
        return torch.cond(x.sum() > 0, lambda x: first(x), lambda x: second(x).relu(), (x,))

    function, x = frozen(either), sample(3, 19)
    assert_same([function(x), function(-x)], [either(x), either(-x)])


@pytest.mark.parametrize("freeze", [False, True])
def test_weights_at_odd_addresses(freeze):
    """As safetensors maps them from some files."""
    layer, x = nn.Linear(19, 40), sample(13, 19)
    want, memory = layer(x), bytearray(b"?" + layer.weight.numpy().tobytes())
    layer.weight.data = torch.frombuffer(memory, dtype=torch.float32, offset=1).view(40, 19)
    assert layer.weight.data_ptr() % 4
    assert_same(torch.compile(layer, backend="fuse", options={"freeze": freeze})(x), want)


@pytest.mark.parametrize("threads", [2, 3])
def test_threads_that_share_the_samples_see_a_change_in_any_weight(threads):
    """The weights are compared whole, and together they are enough to be shared."""
    model = nn.Sequential(*(nn.Linear(32, 32, bias=False) for _ in range(23)))
    for layer in model:
        layer.weight.copy_(torch.eye(32)[torch.randperm(32)])
    function = frozen(model)
    x, before = torch.randn(16, 32), torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        function(x)
        for layer in model:
            layer.weight.data.neg_()
            assert torch.equal(function(x), model(x))
    finally:
        torch.set_num_threads(before)
