"""More PyTorch programs. The model was not tuned on these."""

from itertools import cycle

import torch
from torch import nn

from benchmarks.pairs.torch_programs import ON_GPU, graphed, host, pause, spin


def encoder(item=False, pageable=False, loader_us=0, prefetch=False):
    """Four training steps of a transformer layer, with AdamW."""
    model = nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, **ON_GPU)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    batches, side = host(4, 32, 512, 1024, pageable=pageable), torch.cuda.Stream()

    def run():
        kept = []
        for batch in batches:
            pause(loader_us)
            with torch.cuda.stream(side if prefetch else None):
                kept.append(batch.to("cuda", non_blocking=not pageable))
            if prefetch:
                torch.cuda.current_stream().wait_stream(side)
            loss = model(kept[-1].bfloat16()).float().var()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if item:
                loss.item()

    return run


def recurrent(item=True, graph=False, us=150, sample_us=0):
    """Sixteen tokens from a stack of recurrent cells and one custom kernel."""
    cells = [nn.GRUCell(1024, 1024, **ON_GPU).requires_grad_(False) for _ in range(3)]
    state, score = torch.zeros(8, 1024, **ON_GPU), torch.zeros((), **ON_GPU)

    def forward():
        hidden = state
        for cell in cells:
            hidden = cell(hidden, state)
        spin(us)
        state.copy_(hidden)
        torch.amax(hidden, (0, 1), out=score)

    step = graphed(forward) if graph else forward

    def run():
        for _ in range(16):
            step()
            if item:
                score.item()
            pause(sample_us)

    return run


def spectra(streams=1, sync=False, pageable=False, chained=False):
    """Signals go up, through a Fourier transform and back, and come down."""
    lanes = [torch.cuda.Stream() for _ in range(streams)]
    sources, targets = host(9, 2048, 4096, pageable=pageable), host(9, 2048, 1024, pageable=pageable)

    def run():
        previous = None
        for source, target, stream in zip(sources, targets, cycle(lanes)):
            if chained and previous:
                stream.wait_stream(previous)
            with torch.cuda.stream(stream):
                signal = source.to("cuda", non_blocking=True)
                for _ in range(6):
                    signal = torch.fft.irfft(torch.fft.rfft(signal))
                target.copy_(signal.view(2048, 4, 1024).sum(1), non_blocking=True)
            if sync:
                stream.synchronize()
            previous = stream

    return run


SIDES = {
    "encoder": (encoder, {}),
    "encoder-item": (encoder, {"item": True}),
    "encoder-pageable": (encoder, {"pageable": True}),
    "encoder-prefetch": (encoder, {"prefetch": True}),
    "encoder-loader": (encoder, {"loader_us": 2500}),
    "encoder-item-loader": (encoder, {"item": True, "loader_us": 2500}),
    "encoder-item-pageable-loader": (encoder, {"item": True, "pageable": True, "loader_us": 2500}),
    "recurrent-item": (recurrent, {}),
    "recurrent-item-graph": (recurrent, {"graph": True}),
    "recurrent-long-item": (recurrent, {"us": 900}),
    "recurrent-long": (recurrent, {"us": 900, "item": False}),
    "recurrent-long-item-faster": (recurrent, {"us": 450}),
    "recurrent-long-item-pauses": (recurrent, {"us": 900, "sample_us": 1500}),
    "spectra-1-stream": (spectra, {}),
    "spectra": (spectra, {"streams": 3}),
    "spectra-sync": (spectra, {"streams": 3, "sync": True}),
    "spectra-pageable": (spectra, {"streams": 3, "pageable": True}),
    "spectra-chained": (spectra, {"streams": 3, "chained": True}),
}
