"""The repeating pieces of a pipeline, which could each have a stream: some uploads, then kernels, then downloads."""

import numpy as np

from hipstream_trace.analysis.graph.dependencies import streams_by_data
from hipstream_trace.analysis.graph.graph import Graph
from hipstream_trace.analysis.graph.work import Work
from hipstream_trace.analysis.model import thresholds
from hipstream_trace.analysis.model.columns import NONE, Ints, groups, order_by
from hipstream_trace.analysis.model.neighbours import previous
from hipstream_trace.analysis.model.schema import D2H, H2D


def chunks(work: Work) -> Ints:
    """Numbers each GPU's chunks of selected work, in order of launch. Other work gets NONE."""
    rows = np.flatnonzero(work.selected)
    stream, engine = streams_by_data(work, work.on_copy_stream)[rows], work.engine[rows]
    stage, before = np.select([engine == H2D, engine == D2H], [0, 2], 1), previous(stream)
    opens = (before == NONE) | (stage < stage[before])
    if (stage == 1).all() and opens.sum() == 1:
        # With only kernels, a chunk starts whenever the first comes again.
        opens = work.name[rows] == work.name[rows[0]]
    by_stream, group = order_by(stream), np.zeros(len(rows), np.int64)
    group[by_stream] = np.cumsum(opens[by_stream]) - 1
    piece, first = groups(group, _breadth_first(group, stage, work.shape[rows]))

    device = work.device[rows[first]]
    order, number = np.lexsort((first, device)), np.zeros(len(first), np.int64)
    number[order] = np.arange(len(order)) - np.searchsorted(device[order], device[order])
    chunk = np.full(len(work), NONE)
    chunk[rows] = number[piece]
    return chunk


def has_round_trips(work: Work) -> bool:
    """Whether several chunks each go up and come down again, which suggests that they are independent."""
    chunk, large = chunks(work), work.selected & (work.length > thresholds.SIGNIFICANT_COPY_NS)
    return len(np.intersect1d(*(chunk[large & (work.engine == way)] for way in (H2D, D2H)))) > 1


def can_be_dealt(graph: Graph) -> bool:
    """Whether more streams are worth suggesting. Collectives must keep their order, which all ranks agree on."""
    return not len(graph.joints) and has_round_trips(graph.work)


def _breadth_first(group: Ints, stage: Ints, shape: Ints) -> Ints:
    """N like uploads, then N like runs of kernels, then N like downloads are N chunks. Gives each one's chunk."""
    cell = 3 * group + stage
    counts = np.bincount(cell, minlength=3 * (group.max() + 1)).reshape(-1, 3)
    pieces = np.where(counts.all(1), np.gcd.reduce(counts, 1), 1)
    order, place = order_by(cell), np.zeros(len(cell), np.int64)
    place[order] = np.arange(len(cell))
    first = np.searchsorted(cell[order], cell)
    piece, within = np.divmod(place - first, counts.ravel()[cell] // pieces[group])
    differs = np.bincount(group, shape != shape[order[first + within]]) > 0
    return np.asarray(piece * ~differs[group])
