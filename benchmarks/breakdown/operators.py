"""Single PyTorch operators, each with the sizes that try one rule of its formula."""

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

HALF, FLOAT = torch.bfloat16, torch.float32


def tensor(*shape, dtype=HALF, grad=True):
    return torch.randn(*shape, device="cuda").to(dtype).requires_grad_(grad)


def applied(function, *arguments, **options):
    """Runs it forward, and backward if it has a gradient."""

    def run():
        result = function(*arguments, **options)
        result = result[0] if isinstance(result, tuple) else result
        if result.requires_grad:
            inputs = [value for value in arguments if isinstance(value, torch.Tensor) and value.requires_grad]
            torch.autograd.grad(result, inputs, result.detach())

    return run


def attention(backend, queries, keys, key_heads=16, **options):
    def run(*tensors):
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(*tensors, enable_gqa=key_heads != 16, **options)

    return applied(run, tensor(4, 16, queries, 128), tensor(4, key_heads, keys, 128), tensor(4, key_heads, keys, 128))


def scaled():
    left, right = (tensor(rows, 4096, dtype=torch.float8_e4m3fn, grad=False) for rows in (4096, 8192))
    one = torch.ones((), device="cuda")
    return applied(torch._scaled_mm, left, right.t(), one, one, out_dtype=HALF)


def grouped():
    offsets = torch.arange(1, 9, device="cuda", dtype=torch.int32) * 1024
    return applied(torch._grouped_mm, tensor(8192, 2048), tensor(8, 2048, 4096), offs=offsets)


def convolution(function, image, weight, grad=True, **options):
    return applied(function, tensor(*image, grad=grad), tensor(*weight), **options)


def product(m, k, n, dtype=HALF):
    return applied(torch.mm, tensor(m, k, dtype=dtype), tensor(k, n, dtype=dtype))


def with_tf32(run):
    def allowed():
        torch.backends.cuda.matmul.allow_tf32 = True
        run()
        torch.backends.cuda.matmul.allow_tf32 = False

    return allowed


def of_rows(function, *arguments, **options):
    return applied(function, tensor(16384, 4096), *arguments, **options)


FLASH, EFFICIENT, CUDNN = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION
OPERATORS = {
    "mm": lambda: product(8192, 4096, 6144),
    "mm-float16": lambda: product(8192, 4096, 6144, torch.float16),
    "mm-float32": lambda: product(4096, 2048, 3072, FLOAT),
    "mm-tf32": lambda: with_tf32(product(4096, 4096, 6144, FLOAT)),
    "mm-float64": lambda: product(4096, 2048, 3072, torch.float64),
    "mm-awkward": lambda: product(4097, 4099, 4101),
    "mm-thin": lambda: product(8, 8192, 16384),
    "mm-small-grid": lambda: product(128, 65536, 128),
    "linear": lambda: applied(functional.linear, tensor(8, 512, 1024), tensor(4096, 1024), tensor(4096)),
    "bmm": lambda: applied(torch.bmm, tensor(32, 512, 256), tensor(32, 256, 1024)),
    "baddbmm": lambda: applied(torch.baddbmm, tensor(32, 512, 1024), tensor(32, 512, 256), tensor(32, 256, 1024)),
    "mv": lambda: applied(torch.mv, tensor(8192, 8192, grad=False), tensor(8192, grad=False)),
    "scaled-mm": scaled,
    "grouped-mm": grouped,
    "flash": lambda: attention(FLASH, 2048, 2048),
    "flash-causal": lambda: attention(FLASH, 2048, 2048, is_causal=True),
    "flash-grouped-query": lambda: attention(FLASH, 1024, 2048, 4),
    "efficient": lambda: attention(EFFICIENT, 1024, 2048),
    "efficient-causal": lambda: attention(EFFICIENT, 2048, 2048, is_causal=True),
    "cudnn": lambda: attention(CUDNN, 1024, 2048),
    "cudnn-causal": lambda: attention(CUDNN, 4096, 4096, is_causal=True),
    "conv2d": lambda: convolution(functional.conv2d, (64, 256, 56, 56), (256, 256, 3, 3), padding=1),
    "conv2d-stem": lambda: convolution(functional.conv2d, (64, 3, 224, 224), (64, 3, 7, 7), False, stride=2, padding=3),
    "conv2d-groups": lambda: convolution(functional.conv2d, (32, 128, 56, 56), (256, 16, 3, 3), groups=8, dilation=2),
    "conv2d-depthwise": lambda: convolution(functional.conv2d, (32, 128, 56, 56), (128, 1, 5, 5), groups=128),
    "conv2d-transposed": lambda: convolution(functional.conv_transpose2d, (32, 128, 28, 28), (128, 64, 4, 4), stride=2),
    "conv1d": lambda: convolution(functional.conv1d, (32, 256, 4096), (512, 256, 5), stride=2),
    "conv3d": lambda: convolution(functional.conv3d, (4, 32, 32, 64, 64), (64, 32, 3, 3, 3), padding=1),
    "layer-norm": lambda: of_rows(functional.layer_norm, (4096,), tensor(4096), tensor(4096)),
    "rms-norm": lambda: of_rows(functional.rms_norm, (4096,), tensor(4096)),
    "batch-norm": lambda: applied(
        functional.batch_norm, tensor(64, 256, 56, 56, dtype=FLOAT), None, None,
        tensor(256, dtype=FLOAT), tensor(256, dtype=FLOAT), True,
    ),
    "group-norm": lambda: applied(functional.group_norm, tensor(64, 256, 56, 56), 32, tensor(256), tensor(256)),
    "softmax": lambda: of_rows(torch.softmax, -1),
    "add": lambda: of_rows(torch.add, tensor(16384, 4096)),
    "mul-broadcast": lambda: of_rows(torch.mul, tensor(4096)),
    "mul-expanded": lambda: applied(torch.mul, tensor(1, 4096, grad=False).expand(16384, 4096), 2.0),
    "gelu": lambda: of_rows(functional.gelu),
    "relu": lambda: of_rows(functional.relu),
    "dropout": lambda: of_rows(functional.dropout),
    "cast": lambda: of_rows(torch.Tensor.float),
    "greater": lambda: of_rows(torch.gt, 0),
    "sum": lambda: of_rows(torch.sum, 1),
    "mean": lambda: of_rows(torch.mean),
    "cat": lambda: applied(lambda *parts: torch.cat(parts), tensor(8192, 4096), tensor(8192, 4096)),
    "embedding": lambda: applied(functional.embedding, torch.randint(50000, (16384,)).cuda(), tensor(50000, 1024)),
    "fft": lambda: applied(torch.fft.rfft, tensor(4096, 4096, dtype=FLOAT, grad=False)),
}  # fmt: skip
