"""PyTorch programs. Each sets itself up, and returns the function whose work is measured."""

from itertools import cycle

import torch
from cuda.bindings import runtime
from torch import nn
from torch.nn import functional

from hipstream_trace.workloads.device import WallClock

_CYCLES_PER_US = 1980  # an H100's clock
ON_GPU = {"device": "cuda", "dtype": torch.bfloat16}


def spin(us):
    """Stands for a custom kernel, of one block, whose time a change can halve exactly. Its name is `spin_kernel`."""
    torch.cuda._sleep(int(us * _CYCLES_PER_US))


def pause(us):
    WallClock().work_on_host(us * 1000)


def host(count, *shape, pageable=False, dtype=torch.float32):
    return [torch.ones(*shape, dtype=dtype, pin_memory=not pageable) for _ in range(count)]


def graphed(work):
    """The same launches, as one graph."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()  # libraries must not start up during the capture
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def train(item=False, pageable=False, loader_us=0, custom_us=1200):
    """Eight training steps of a perceptron."""
    layers = [nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 4096), nn.GELU(), nn.Linear(4096, 1024)]
    model = nn.Sequential(*layers).to(**ON_GPU)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batches = host(8, 4096, 1024, pageable=pageable)

    def run():
        losses = []
        for batch in batches:
            pause(loader_us)
            inputs = batch.to("cuda", non_blocking=not pageable).bfloat16()
            loss = functional.mse_loss(model(inputs), inputs)
            spin(custom_us)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item() if item else loss.detach())
        return losses if item else torch.stack(losses).tolist()

    return run


def infer(streams=1, sync=False):
    """Batches through two products that fill the GPU, and back to the host."""
    lanes = [torch.cuda.Stream() for _ in range(streams)]
    weight = torch.eye(4096, **ON_GPU)
    batches, results = (host(12, 3072, 4096, dtype=torch.bfloat16) for _ in range(2))

    def run():
        for batch, result, stream in zip(batches, results, cycle(lanes)):
            with torch.cuda.stream(stream):
                hidden = (batch.to("cuda", non_blocking=True) @ weight).relu_()
                result.copy_(hidden @ weight, non_blocking=True)
            if sync:
                stream.synchronize()

    return run


def relax(graph=False):
    """Bursts of short element-wise kernels, with a look at the result after each."""
    field = torch.rand(1 << 21, device="cuda")

    def burst():
        for _ in range(20):
            field.mul_(0.5).add_(1).sqrt_()

    step = graphed(burst) if graph else burst

    def run():
        for _ in range(12):
            step()
            field[0].item()

    return run


def tiles(streams=3, us=700, sync=False, pageable=False, empty_cache=False):
    """Tiles dealt over streams: a large upload, a narrow kernel and a reduction, a smaller download."""
    lanes = [torch.cuda.Stream() for _ in range(streams)]
    sources, targets = host(15, 4, 1 << 20, pageable=pageable), host(15, 1 << 20, pageable=pageable)

    def run():
        for source, target, stream in zip(sources, targets, cycle(lanes)):
            with torch.cuda.stream(stream):
                tile = source.to("cuda", non_blocking=True)
                spin(us)
                target.copy_(tile.sum(0), non_blocking=True)
            del tile
            if sync:
                stream.synchronize()
            if empty_cache:
                torch.cuda.empty_cache()

    return run


def decode(item=True, graph=False, attention_us=20, detokenize_us=0):
    """Greedy decoding of 20 tokens, one at a time."""
    table = torch.randn(8192, 2048, **ON_GPU)
    layers = [(torch.randn(2048, 8192, **ON_GPU) / 50, torch.randn(8192, 2048, **ON_GPU) / 90) for _ in range(4)]
    token = torch.zeros(1, dtype=torch.long, device="cuda")
    text = torch.zeros(20, 1, dtype=torch.long, device="cuda").unbind()

    def forward():
        state = functional.embedding(token, table)
        for up, down in layers:
            spin(attention_us)
            state = state + functional.silu(functional.layer_norm(state, (2048,)) @ up) @ down
        torch.argmax(state @ table.T, dim=1, out=token)

    step = graphed(forward) if graph else forward

    def run():
        for number, slot in enumerate(text):
            step()
            if item:
                token.item()
            else:
                slot.copy_(token)
            if detokenize_us and number % 5 == 2:
                pause(detokenize_us)

    return run


def ensemble(blocking=False, count=False, chained=False):
    """Four independent models, a stream each, over three rounds."""
    # PyTorch's own streams are non-blocking; one that a library hands over may not be.
    made = (runtime.cudaStreamCreateWithFlags(int(not blocking))[1] for _ in range(4))
    lanes = [torch.cuda.ExternalStream(int(stream)) for stream in made]
    states, served = [torch.ones(4096, device="cuda") for _ in lanes], torch.zeros(1, device="cuda")

    def run():
        for _ in range(3):
            for number, (stream, state) in enumerate(zip(lanes, states, strict=True)):
                if chained and number:
                    stream.wait_stream(lanes[number - 1])
                with torch.cuda.stream(stream):
                    for _ in range(4):
                        spin(400 + 80 * number)
                        state.tanh_()
                if count:
                    served.add_(1)

    return run


def features(batched=False):
    """Each request uploads 32 short feature vectors, one by one or as one tensor, and is then scored."""
    [vectors], gpu = host(1, 32, 512), torch.empty(32, 512, device="cuda")
    copies = [(gpu, vectors)] if batched else list(zip(gpu, vectors, strict=True))

    def run():
        for _ in range(20):
            for target, source in copies:
                target.copy_(source, non_blocking=True)
            spin(250)
            gpu.sum(0)

    return run


def vision(item=False, pageable=False, loader_us=0, prefetch=False, log=False, poll=False):
    """Five training steps of a small convolutional network, with Adam."""
    blocks = [(nn.Conv2d(wide, 64, 3, padding=1), nn.ReLU()) for wide in (3, 64, 64)]
    model = nn.Sequential(*(layer for block in blocks for layer in block)).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    batches, side = host(5, 64, 3, 128, 128, pageable=pageable), torch.cuda.Stream()

    def fetch(batch):
        with torch.cuda.stream(side if prefetch else None):
            return batch.to("cuda", non_blocking=not pageable)

    def run():
        kept = [fetch(batches[0])] if prefetch else []
        for number, batch in enumerate(batches):
            pause(loader_us)
            if prefetch:
                torch.cuda.current_stream().wait_stream(side)
                kept += [fetch(batch) for batch in batches[number + 1 : number + 2]]
            loss = model(kept[number] if prefetch else fetch(batch)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if item:
                loss.item()
            if log:
                loss.detach().cpu()
            while poll and not torch.cuda.current_stream().query():
                pause(50)

    return run


def blend(streams=1, elements=1 << 22, sync=False):
    """Independent chains of element-wise kernels and sorts, which compete for memory."""
    lanes = [torch.cuda.Stream() for _ in range(streams)]
    sources, targets = host(8, elements), host(8, elements)

    def run():
        for source, target, stream in zip(sources, targets, cycle(lanes)):
            with torch.cuda.stream(stream):
                values = source.to("cuda", non_blocking=True)
                for _ in range(3):
                    values = values.sin().sort().values
                target.copy_(values, non_blocking=True)
            if sync:
                stream.synchronize()

    return run


def products(streams=1, size=2048, pageable=False, sync=False):
    """Single-precision products, of a size that may or may not fill the GPU."""
    lanes = [torch.cuda.Stream() for _ in range(streams)]
    weight = torch.eye(size, device="cuda")
    sources, targets = (host(10, size, size, pageable=pageable) for _ in range(2))

    def run():
        for source, target, stream in zip(sources, targets, cycle(lanes)):
            with torch.cuda.stream(stream):
                values = source.to("cuda", non_blocking=not pageable)
                for _ in range(2048 // size * 2):
                    values = values @ weight
                target.copy_(values, non_blocking=not pageable)
            if sync:
                torch.cuda.synchronize()

    return run


# `queues` is not the program's: the recorder puts it in the environment.
SIDES = {
    "train": (train, {}),
    "train-item": (train, {"item": True}),
    "train-pageable": (train, {"pageable": True}),
    "train-item-pageable": (train, {"item": True, "pageable": True}),
    "train-item-loader": (train, {"item": True, "loader_us": 2000}),
    "train-loader": (train, {"loader_us": 2000}),
    "train-item-pageable-loader": (train, {"item": True, "pageable": True, "loader_us": 2000}),
    "train-item-faster": (train, {"item": True, "custom_us": 600}),
    "infer-1-stream": (infer, {}),
    "infer-3-streams": (infer, {"streams": 3}),
    "infer-3-streams-sync": (infer, {"streams": 3, "sync": True}),
    "relax": (relax, {}),
    "relax-graph": (relax, {"graph": True}),
    "tiles": (tiles, {}),
    "tiles-sync": (tiles, {"sync": True}),
    "tiles-pageable": (tiles, {"pageable": True}),
    "tiles-empty-cache": (tiles, {"empty_cache": True}),
    "tiles-1-stream": (tiles, {"streams": 1}),
    "tiles-2-streams": (tiles, {"streams": 2}),
    "tiles-1-stream-sync": (tiles, {"streams": 1, "sync": True}),
    "tiles-1-stream-faster": (tiles, {"streams": 1, "us": 350}),
    "tiles-light-1-stream": (tiles, {"streams": 1, "us": 200}),
    "tiles-light": (tiles, {"us": 200}),
    "decode-item": (decode, {}),
    "decode": (decode, {"item": False}),
    "decode-item-graph": (decode, {"graph": True}),
    "decode-item-graph-faster": (decode, {"graph": True, "attention_us": 10}),
    "decode-item-faster": (decode, {"attention_us": 10}),
    "decode-item-pauses": (decode, {"detokenize_us": 3000}),
    "ensemble": (ensemble, {}),
    "ensemble-1-queue": (ensemble, {"queues": 1}),
    "ensemble-chained": (ensemble, {"chained": True}),
    "ensemble-null": (ensemble, {"blocking": True, "count": True}),
    "ensemble-null-non-blocking": (ensemble, {"count": True}),
    "vision": (vision, {}),
    "vision-item": (vision, {"item": True}),
    "vision-log": (vision, {"log": True}),
    "vision-pageable": (vision, {"pageable": True}),
    "vision-prefetch": (vision, {"prefetch": True}),
    "vision-loader": (vision, {"loader_us": 3000}),
    "vision-item-loader": (vision, {"item": True, "loader_us": 3000}),
    "vision-poll-loader": (vision, {"poll": True, "loader_us": 3000}),
    "vision-pageable-loader": (vision, {"pageable": True, "loader_us": 3000}),
    "vision-prefetch-item-loader": (vision, {"prefetch": True, "item": True, "loader_us": 3000}),
    "vision-prefetch-loader": (vision, {"prefetch": True, "loader_us": 3000}),
    "blend-1-stream": (blend, {}),
    "blend-4-streams": (blend, {"streams": 4}),
    "blend-4-streams-sync": (blend, {"streams": 4, "sync": True}),
    "products-1-stream": (products, {}),
    "products-3-streams": (products, {"streams": 3}),
    "products-3-streams-sync": (products, {"streams": 3, "sync": True}),
    "products-3-streams-pageable": (products, {"streams": 3, "pageable": True}),
    "products-small-1-stream": (products, {"size": 1024}),
    "products-small-3-streams": (products, {"size": 1024, "streams": 3}),
    "features-pieces": (features, {}),
    "features-batched": (features, {"batched": True}),
}
