"""One of the two processes of test_training.py's test. It takes a file to meet at, and its rank."""

import copy
import os
import sys

import torch
import torch.distributed as dist
from torch import nn

import fuse_mlir
from parity import assert_same, sample


class Perceptron(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(19, 600), nn.LayerNorm(600), nn.GELU(), nn.Linear(600, 500))

    def forward(self, x):
        return self.layers(x)


def train(rank):
    torch.manual_seed(0)
    alone = Perceptron()
    shared = copy.deepcopy(alone)
    # Small buckets make Dynamo split the graph, so that communication overlaps the backward pass.
    function = torch.compile(
        nn.parallel.DistributedDataParallel(shared, bucket_cap_mb=1), backend="fuse", options={"fallback": False}
    )
    optimizers = [torch.optim.SGD(model.parameters(), 0.1) for model in (alone, shared)]
    for x in sample(3, 16, 19):
        alone(x).square().mean().backward()
        function(x.chunk(2)[rank]).square().mean().backward()
        assert_same([p.grad for p in shared.parameters()], [p.grad for p in alone.parameters()])
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    assert fuse_mlir.counters().compiles == 4


def communicate(rank):
    @torch.compile(backend="fuse", fullgraph=True)
    def exchange(x):
        total, unused, greatest = x * 2, x + 5, x + 1
        dist.all_reduce(total)
        dist.all_reduce(unused)
        dist.all_reduce(greatest, dist.ReduceOp.MAX)
        return total - greatest

    for _ in range(2):
        assert_same(exchange(torch.full((19,), rank + 1.0)), torch.full((19,), 6.0 - 3.0))
    assert fuse_mlir.counters().calls["_c10d_functional.all_reduce.default"] >= 4


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    store, rank = sys.argv[1], int(sys.argv[2])
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    train(rank)
    communicate(rank)
    dist.destroy_process_group()
