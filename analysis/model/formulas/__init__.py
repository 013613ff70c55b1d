"""The operations and bytes that PyTorch's operators need at least. The places are those of native_functions.yaml."""

from collections.abc import Callable
from functools import partial

from hipstream_trace.analysis.model.formulas.inputs import Inputs, Need, NoFormulaError
from hipstream_trace.analysis.model.formulas.matrices import (
    attention,
    convolution,
    convolution_backward,
    grouped_product,
    product,
    scaled_product,
)
from hipstream_trace.analysis.model.formulas.streaming import (
    batch_norm,
    copy,
    elementwise,
    extreme,
    fill,
    passes,
    reduction,
)

_MOST = 2**56
"""No real call needs so much."""
_BY_ARITY = {
    1: "abs neg exp exp2 expm1 log log2 log1p sqrt rsqrt reciprocal sin cos tanh sigmoid erf floor ceil round sign "
    "relu gelu silu elu mish softplus leaky_relu hardtanh hardswish hardsigmoid clamp_min clamp_max clamp threshold "
    "bitwise_not nan_to_num",
    2: "add sub rsub mul div pow remainder floor_divide maximum minimum bitwise_and bitwise_or masked_fill "
    "gelu_backward silu_backward tanh_backward sigmoid_backward threshold_backward leaky_relu_backward "
    "hardtanh_backward hardswish_backward hardsigmoid_backward native_dropout_backward",
    3: "where addcmul addcdiv lerp",
}
_COMPARISONS = "eq ne lt le gt ge logical_and logical_or"
_OF_ATEN: dict[str, Callable[[Inputs], Need]] = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), product),
    **dict.fromkeys(("addmm", "addmm_", "_addmm_activation", "baddbmm", "addmv", "addmv_"), partial(product, left=1)),
    "_int_mm": partial(product, result_bytes=4),
    "_scaled_mm": scaled_product,
    "_scaled_mm_v2": partial(product, result_bytes=2),
    "_grouped_mm": grouped_product,
    "_scaled_grouped_mm": partial(grouped_product, offsets=4),
    "_flash_attention_forward": partial(attention, query=0, causal=8, heads_first=False, packed=3, window=11),
    "_flash_attention_backward": partial(attention, query=1, causal=11, heads_first=False, packed=6, window=15),
    "_efficient_attention_forward": partial(
        attention, query=0, causal=9, heads_first=False, packed=4, window=13, mask=3
    ),
    "_efficient_attention_backward": partial(
        attention, query=1, causal=14, heads_first=False, packed=6, window=18, mask=4
    ),
    "_cudnn_attention_forward": partial(attention, query=0, causal=10, heads_first=True, packed=4, mask=3),
    "_cudnn_attention_backward": partial(attention, query=1, causal=14, heads_first=True, packed=9, mask=8),
    "_scaled_dot_product_flash_attention": partial(attention, query=0, causal=4, heads_first=True),
    "_scaled_dot_product_cudnn_attention": partial(attention, query=0, causal=6, heads_first=True, mask=3),
    "_scaled_dot_product_cudnn_attention_backward": partial(attention, query=1, causal=14, heads_first=True, mask=8),
    "cudnn_convolution": partial(convolution, padding=2, stride=3, dilation=4),
    "cudnn_convolution_transpose": partial(convolution, padding=2, output_padding=3, stride=4, dilation=5, groups=6),
    "miopen_convolution": partial(convolution, padding=3, stride=4, dilation=5),
    "miopen_depthwise_convolution": partial(convolution, padding=3, stride=4, dilation=5),
    "miopen_convolution_transpose": partial(convolution, padding=3, output_padding=4, stride=5, dilation=6, groups=7),
    **dict.fromkeys(("_conv_depthwise2d", "conv_depthwise3d"), partial(convolution, stride=4, padding=5, dilation=6)),
    "convolution_backward": convolution_backward,
    **{f"{library}_batch_norm": partial(batch_norm, training=5) for library in ("native", "cudnn", "miopen")},
    **dict.fromkeys(
        ("native_layer_norm", "native_group_norm", "_softmax", "_log_softmax"), partial(passes, count=2, flops=5)
    ),
    "_fused_rms_norm": partial(passes, count=2, flops=4),
    **{
        f"{name}_norm_backward": partial(passes, count=3, flops=8)
        for name in ("native_layer", "native_group", "native_batch", "cudnn_batch", "miopen_batch", "_fused_rms")
    },
    **dict.fromkeys(("_softmax_backward_data", "_log_softmax_backward_data"), partial(passes, count=3, flops=4)),
    "native_dropout": partial(passes, count=2, flops=1, extra_bytes=1),
    **dict.fromkeys(("sum", "mean", "prod", "amax", "amin", "argmax", "argmin", "any", "all"), reduction),
    **dict.fromkeys(("var", "std", "var_mean"), partial(reduction, flops=3)),
    "linalg_vector_norm": partial(reduction, flops=2, axes=2),
    "cumsum": partial(passes, count=2, flops=1),
    **dict.fromkeys(("max", "min"), extreme),
    "copy_": copy,
    **dict.fromkeys(("fill_", "zero_"), fill),
    **{name: partial(elementwise, arity=2, result_bytes=1) for name in _COMPARISONS.split()},
    **{
        name + suffix: partial(elementwise, arity=arity, in_place=bool(suffix))
        for arity, names in _BY_ARITY.items()
        for name in names.split()
        for suffix in ("", "_")
    },
}
_FORMULAS = {f"aten::{name}": formula for name, formula in _OF_ATEN.items()} | {
    "flash_attn::_flash_attn_forward": partial(attention, query=0, causal=5, heads_first=False, window=6),
    "flash_attn::_flash_attn_backward": partial(attention, query=1, causal=11, heads_first=False, window=12),
    **dict.fromkeys(("aiter::rmsnorm", "_C::rms_norm"), partial(passes, count=2, flops=4)),
    **dict.fromkeys(("aiter::add_rmsnorm", "_C::fused_add_rms_norm"), partial(passes, count=4, flops=5)),
    **{f"{library}::silu_and_mul": partial(passes, count=3, flops=2) for library in ("aiter", "sgl_kernel", "_C")},
}


def need_of(operator: str, inputs: Inputs) -> Need | None:
    """None without a formula, and for inputs that cannot be the operator's."""
    try:
        need = _FORMULAS[operator](inputs)
    except (NoFormulaError, LookupError, ValueError, ZeroDivisionError):
        return None
    return need if 0 <= need.flops < _MOST and 0 < need.bytes < _MOST else None
