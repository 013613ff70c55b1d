"""The peak rates of GPUs, and the share of them that well-tuned kernels reach."""

import re
from dataclasses import dataclass, field, replace

from hipstream_trace.analysis.model.platforms import is_nvidia_gpu
from hipstream_trace.analysis.model.schema import Gpu
from hipstream_trace.analysis.model.units import NUMBER, printable
from hipstream_trace.errors import UsageError


@dataclass(frozen=True)
class Reach:
    """Shares of the peak."""

    products: float
    attention: float
    """Convolutions reach about as much."""
    bandwidth: float
    source: str


_ON_NVIDIA = Reach(0.8, 0.6, 0.9, "what large kernels reached on an H200")
_ON_AMD = Reach(
    0.5, 0.375, 0.75, "AMD's maximum achievable rate for products on the MI300X, and estimates for the rest"
)


@dataclass(frozen=True)
class Peaks:
    model: str
    flops: dict[str, float]
    """Per second on the matrix cores, without sparsity, by data type."""
    bytes_per_second: float | None
    source: str
    reach: Reach = _ON_AMD


@dataclass(frozen=True)
class _Model:
    name: str
    cus: tuple[int, ...]
    """A partition has fewer. PyTorch counts a Radeon's in pairs."""
    tflops: tuple[float, ...]
    """In the order of DATA_TYPES, and 0 where it has no such type."""
    gb_per_second: int
    source: str
    memory_gib: int = 0
    """With the compute units, this tells an Instinct whose driver gives no name."""
    pattern: str = field(default="", kw_only=True)


DATA_TYPES = ("f64", "f32", "tf32", "f16", "bf16", "f8", "i8", "f4")
_CDNA2, _CDNA3, _CDNA4 = (f"AMD's CDNA {number} white paper" for number in (2, 3, 4))
_RADEON = "AMD's product specifications"
_MI300X = (163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9)
_A100 = (19.5, 19.5, 156, 312, 312, 0, 624)
_H100, _H100_NVL = (67, 67, 494.7, 989.4, 989.4, 1978.9, 1978.9), (60, 60, 417.5, 835.5, 835.5, 1670.5, 1670.5)
MODELS = (
    # Each of an MI250's two dies is a GPU of its own. The first model that fits counts.
    _Model("MI210 or MI250", (104,), (45.3, 45.3, 0, 181, 181, 0, 181), 1638, _CDNA2, 64, pattern="MI210|MI250"),
    _Model("MI250X", (110,), (47.9, 47.9, 0, 191.5, 191.5, 0, 191.5), 1638, _CDNA2, 64),
    _Model("MI300A", (228,), (122.6, 122.6, 490.3, 980.6, 980.6, 1961.2, 1961.2), 5300, _CDNA3, 128),
    _Model("MI300X", (304,), _MI300X, 5300, _CDNA3, 192),
    _Model("MI325X", (304,), _MI300X, 6000, _CDNA3, 256),
    _Model("MI350X", (256,), (72.1, 144.2, 0, 2306.9, 2306.9, 4613.7, 4613.7, 9227.5), 8000, _CDNA4),
    _Model("MI355X", (256,), (78.6, 157.3, 0, 2516.6, 2516.6, 5033.2, 5033.2, 10066.3), 8000, _CDNA4),
    _Model("RX 6800 XT", (72, 36), (0, 20.7, 0, 41.5), 512, _RADEON),
    _Model("RX 6900 XT", (80, 40), (0, 23, 0, 46.1), 512, _RADEON),
    _Model("RX 7800 XT", (60, 30), (0, 37.3, 0, 74.6, 74.6), 624, _RADEON),
    _Model("RX 7900 XT", (84, 42), (0, 51.6, 0, 103, 103), 800, _RADEON),
    _Model("RX 7900 XTX", (96, 48), (0, 61.4, 0, 123, 123), 960, _RADEON),
    _Model("PRO W7900", (96, 48), (0, 61.3, 0, 123, 123), 864, _RADEON),
    _Model("RX 9070 XT", (64, 32), (0, 48.7, 0, 195, 195, 389, 389), 640, _RADEON),
    _Model("AI PRO R9700", (64, 32), (0, 47.8, 0, 191, 191, 383, 383), 640, _RADEON),
    _Model("A100 80GB PCIe", (108,), _A100, 1935, "NVIDIA's A100 data sheet"),
    _Model("A100 80GB", (108,), _A100, 2039, "NVIDIA's A100 data sheet", pattern="A100.*80GB|A100-PG509-210"),
    _Model("A100 40GB", (108,), _A100, 1555, "NVIDIA's A100 data sheet", pattern="A100.*40GB|A100-PG509-200"),
    _Model("H100 PCIe", (114,), (51, 51, 378, 756, 756, 1513, 1513), 2000, "NVIDIA's H100 white paper"),
    _Model("H100 NVL", (132,), _H100_NVL, 3900, "NVIDIA's H100 data sheet"),
    _Model("H100 SXM", (132,), _H100, 3350, "NVIDIA's H100 white paper", pattern="H100 80GB HBM3"),
    _Model("H200 NVL", (132,), _H100_NVL, 4800, "NVIDIA's H200 data sheet"),
    _Model("H200", (132,), _H100, 4800, "NVIDIA's H200 data sheet"),
    _Model("B200", (148,), (37, 75, 1100, 2250, 2250, 4500, 4500, 9000), 7700, "NVIDIA's Blackwell data sheet"),
)
_UNNAMED = re.compile(r"(?:AMD Radeon Graphics)?")
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_LEAST_RATE, _MOST_RATE = 1e9, 1e21


@dataclass(frozen=True)
class GivenPeaks:
    flops: float | None = None
    bytes_per_second: float | None = None

    @staticmethod
    def parse(flops: str | float | None, bandwidth: str | float | None) -> "GivenPeaks":
        return GivenPeaks(
            _rate("--peak-flops", flops, "flops?(?:/s)?", "1300TFLOP/s"),
            _rate("--peak-bandwidth", bandwidth, "b/s", "5.3TB/s"),
        )


NO_GIVEN_PEAKS = GivenPeaks()


def peaks_of(gpu: Gpu, given: GivenPeaks = NO_GIVEN_PEAKS) -> Peaks | None:
    """None for a GPU that is unknown or partitioned, unless the user gives its peaks."""
    reach, peaks = _ON_NVIDIA if is_nvidia_gpu(gpu.name) else _ON_AMD, None
    if model := next((model for model in MODELS if _is_one(gpu, model)), None):
        flops = {dtype: tflops * 1e12 for dtype, tflops in zip(DATA_TYPES, model.tflops, strict=False) if tflops}
        peaks = Peaks(model.name, flops, model.gb_per_second * 1e9, model.source, reach)
    if given == NO_GIVEN_PEAKS:
        return peaks
    peaks = peaks or Peaks(gpu.name or "this GPU", {}, None, "", reach)
    return replace(
        peaks,
        flops=dict.fromkeys(DATA_TYPES, given.flops) if given.flops else peaks.flops,
        bytes_per_second=given.bytes_per_second or peaks.bytes_per_second,
        source="your options"
        + f" and {peaks.source}" * bool(peaks.source and not (given.flops and given.bytes_per_second)),
    )


def _is_one(gpu: Gpu, model: _Model) -> bool:
    if gpu.cu_count not in model.cus:
        return False
    if _UNNAMED.fullmatch(gpu.name or ""):
        return bool(model.memory_gib) and round((gpu.memory_bytes or 0) / 2**33) * 8 == model.memory_gib
    return bool(re.search(rf"\b(?:{model.pattern or model.name})(?![A-Za-z0-9])(?!.*MIG)", gpu.name or "", re.I))


def _rate(option: str, given: str | float | None, unit: str, example: str) -> float | None:
    if given is None:
        return None
    found = re.fullmatch(rf"\s*({NUMBER})\s*([kmgtp]?)(?:{unit})?\s*", str(given), re.IGNORECASE)
    if (
        not found
        or not _LEAST_RATE <= (rate := float(found[1].replace("_", "")) * _PREFIXES[found[2].lower()]) <= _MOST_RATE
    ):
        raise UsageError(f"{option} takes a GPU's rate with its unit, such as {example}, not '{printable(str(given))}'")
    return rate
