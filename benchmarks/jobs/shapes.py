"""Four-rank PyTorch jobs. Each shape builds its model, and returns the function that runs one step.

The ranks take turns on one GPU. A layer's time goes either to a kernel that spins by the clock, which lasts as long
whatever the other ranks do, or to a matrix product, which they slow down.
"""

from functools import cache

import torch
import torch.distributed as dist
from torch import nn

RANKS = 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_CYCLES_PER_MS = 1_900_000
_ROWS_PER_MS = 384  # of a product in float32, while all the ranks share the GPU
_WIDTH = 256


class Spin(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, ms):
        context.ms = ms
        spin(ms)
        return tensor.clone()

    @staticmethod
    def backward(context, gradient):
        spin(context.ms)
        return gradient, None


class Sum(torch.autograd.Function):
    """Over a tensor-parallel group, on the way there and on the way back."""

    @staticmethod
    def forward(context, tensor, group):
        context.group, tensor = group, tensor.clone()
        dist.all_reduce(tensor, group=group)
        return tensor

    @staticmethod
    def backward(context, gradient):
        gradient = gradient.clone()
        dist.all_reduce(gradient, group=context.group)
        return gradient, None


class Exchange(torch.autograd.Function):
    """Sends each rank its share of the tokens, on the way there and on the way back."""

    @staticmethod
    def forward(_, tensor):
        dist.all_to_all_single(received := torch.empty_like(tensor), tensor.contiguous())
        return received

    @staticmethod
    def backward(_, gradient):
        return Exchange.forward(None, gradient.contiguous())


class Layer(nn.Module):
    ms = 0.0
    spins = True

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, tensor):
        return Spin.apply(self.linear(tensor).tanh(), Layer.ms)


def spin(ms):
    if DEVICE == "cuda" and Layer.spins:
        torch.cuda._sleep(int(ms * _CYCLES_PER_MS))
    elif DEVICE == "cuda":
        _ = matrix()[: int(ms * _ROWS_PER_MS) // 128 * 128] @ matrix()[:4096]


@cache
def matrix():
    return torch.ones(20_000, 4096, device=DEVICE)


def layers(count):
    return nn.Sequential(*(Layer() for _ in range(count))).to(DEVICE)


def batch():
    return torch.ones(64, _WIDTH, device=DEVICE)


def training(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step():
        loss = model(batch()).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step


def ddp(depth):
    return training(nn.parallel.DistributedDataParallel(layers(depth), bucket_cap_mb=0.4))


def fsdp(depth):
    from torch.distributed.fsdp import fully_shard

    model = layers(depth)
    for part in (*model, model):
        fully_shard(part)
    return training(model)


def grid(depth):
    """Two tensor-parallel pairs, which average their gradients across."""
    pair, across = (dist.new_subgroups_by_enumeration(ranks)[0] for ranks in ([[0, 1], [2, 3]], [[0, 2], [1, 3]]))
    model = layers(depth)
    for layer in model:
        layer.register_forward_hook(lambda _, __, output: Sum.apply(output, pair))
    return training(nn.parallel.DistributedDataParallel(model, process_group=across))


def experts(depth):
    """Each rank has its own layers, and the tokens travel between them."""
    model = layers(depth)
    for layer in model:
        layer.register_forward_hook(lambda _, __, output: Exchange.apply(output))
    return training(model)


def pipeline(depth):
    """All the micro-batches forward and then all backward, with plain sends and receives."""
    rank, stage = dist.get_rank(), layers(1)

    def received(source):
        tensor = batch()
        if 0 <= source < RANKS:
            dist.recv(tensor, source)
        return tensor

    def step():
        kept = []
        for _ in range(depth):
            given = received(rank - 1).requires_grad_()
            kept.append((given, stage(given)))
            if rank < RANKS - 1:
                dist.send(kept[-1][1].detach(), rank + 1)
        for given, output in kept:
            output.backward(received(rank + 1))
            if rank:
                dist.send(given.grad, rank - 1)
        return output.sum()

    return step


def interleaved(depth):
    """PyTorch's one-forward-one-backward schedule, which batches its sends and receives."""
    from torch.distributed.pipelining import PipelineStage, Schedule1F1B

    rank, count = dist.get_rank(), max(depth + 1, RANKS)
    stage = PipelineStage(layers(1), rank, RANKS, torch.device(DEVICE, 0) if DEVICE == "cuda" else torch.device(DEVICE))
    schedule, data = Schedule1F1B(stage, count, loss_fn=nn.functional.mse_loss), batch().repeat(count, 1)

    def step():
        schedule.step(*[data] * (rank == 0), **({"target": data} if rank == RANKS - 1 else {}))
        return data.sum()

    return step
