"""What kind of work a kernel does, by its operator or by its name."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hipstream_trace.analysis.model.columns import Column, Ints, Numbers, Table, at, groups, labels, text
from hipstream_trace.analysis.model.schema import CATEGORIES, COMPUTE

MATRIX_CATEGORIES = ("gemm", "attention", "convolution")
"""These run on the matrix cores."""

# What the words in a library's kernel or operator mean. The first that matches counts.
_WORDS = {
    "optimizer": r"multi_tensor_apply|_foreach_(?!copy)|adam|adagrad|fused_sgd|lamb_",
    "indexing": r"reshape_and_cache|store_(?:kv)?cache|concat_and_cache|kv_indices",
    "attention": r"attention|attn|fmha|flash_(?:fwd|bwd)|flashfwd|sdpa|mha_|mla_|pa_(?:fwd|bf16|fp16|decode)"
    r"|(?:prefill|decode)with|mergestates",
    "normalization": r"(?:layer|batch|group|instance|rms|weight)_?norm|bn_(?:fw|bw)|gammabeta|rowwisemoments"
    r"|fusedparams|internalgradients|computegradinput|ln_(?:fwd|bwd)",
    "convolution": r"conv(?!ert)|fprop|[dw]grad|winograd|im2col|col2im|vol2col",
    "gemm": r"gem[mv]|matmul|fmoe|fused_moe|splitk|(?:\b|_)(?:add|badd|b)?(?:b?mm|mv)(?:\b|_)|::dot$|::linear$",
    "fft": r"fft",
    "elementwise": r"(?<!index_)(?<!gather_)elementwise|catarray",
    "indexing ": r"index|gather|scatter|(?<!rotary_)embedding|sort|topk|grad_weight|nonzero|masked_select|unique"
    r"|partition|routing|moe_align|::take|::put_",
    "reduction": r"reduce|softmax|pool|nll_loss|cross_?entropy|scan|histogram|moe_sum",
    "elementwise ": r"dropout|rotary|rope|act_and_mul|silu|gelu|swiglu|activation|quant|cast|transpose|upsample|_pad"
    r"|roll|tri[ul]|fill",
}
# Only in these do the words count. Any other name may be the user's, whatever it suggests.
_NAMESPACES = (
    r"(?:at|at_cuda_detail|aiter|ck|ck_tile|vllm|sglang|sgl_hip|flashinfer|flash|pytorch_flash|cutlass\w*?|cudnn\w*?"
    r"|cublas\w*?|cask\w*?|fbgemm_gpu|transformer_engine|tensorrt_llm|moe::dev|rocprim|hipcub|cub|thrust)"
)
_LIBRARY = re.compile(
    rf"^(?:{_NAMESPACES}::|_ZN\d+{_NAMESPACES}\d|cudnn|sm\d+_xmma|MIOpen|miopen|rocblas|kernel_cutlass|fmha_cutlass"
    r"|fmhaSm\d)"
)
_PRIMITIVE = r"^(?:(?:at_cuda_detail::)?(?:rocprim|hipcub|cub|thrust)::|_ZN7rocprim)"
_OPERATOR_LIBRARY = re.compile(
    r"(?:aten|aiter|vllm|sglang|sgl_kernel|_C\w*|_(?:rocm|moe)_C|_vllm_\w+|flash_attn\w*|xformers\w*|fbgemm|te|tex)::"
)
# Kernels that have no namespace, or whose words mislead. They are asked first.
_KERNELS = {
    "Inductor": {
        "attention": r"^triton_tem_\w*(?:attention|flex)",
        "convolution": r"^triton_tem_\w*convolution",
        "gemm": r"^triton_(?:tem_|b?mm)",
        "normalization": r"^triton_(?:per|red)_\w*(?:layer|batch|group|rms)_norm",
        "reduction": r"^triton_(?:per|red|spl)_",
        "optimizer": r"^triton_for_",
        "elementwise": r"^triton_poi_",
    },
    "XLA": {
        "convolution": r"^cudnn-conv",
        "attention": r"^(?:cudnn-)?fmha-|^te_fused_attn",
        "gemm": r"^(?:cublas-(?:lt-matmul|(?:batch-)?gemm)|gemm_fusion|triton_gemm)",
        "fft": r"^fft\.\d",
        "indexing": r"^(?:(?:loop|input)_(?:\w+_)?(?:gather|scatter)_fusion|wrapped_(?:gather|scatter))",
        "reduction": r"^(?:(?:loop|input)_(?:\w+_)?reduce_(?:\w+_)?fusion|wrapped_reduce|triton_softmax)",
        "elementwise": r"^(?:(?:loop|input)_(?:\w+_)?fusion|wrapped_(?:add|subtract|multiply|divide|convert|transpose"
        r"|broadcast|slice|concatenate|compare|select|iota|pad|negate|exponential))(?:[._]\d+)*$",
    },
    "rocBLAS and hipBLASLt": {
        "gemm": r"^(?:Custom_)?Cijk_|^rocblas_\w*(?:(?:ge|sy|he|tr|gb)m[mv]|dot|ger_|syr|herk|trs[mv])",
        "reduction": r"^rocblas_\w*(?:reduction|nrm2|asum|iam(?:ax|in))",
        "elementwise": r"^rocblas_\w*(?:axpy|scal|copy|swap|geam)",
    },
    "MIOpen": {
        "convolution": r"^(?:igemm_(?:fwd|bwd|wrw)_gtc|naive_conv_|miopenSp3AsmConv|gcnAsmConv|MIOpenCvD"
        r"|SubTensorOpWith|(?:Im\dd2Col|Col2Im\dd)|batched_transpose_\d+x\d+|transpose_(?:NCHW2CNHW|CNHW2NCHW))",
        "reduction": r"^(?:mloPooling|gridwise_generic_reduce)",
        "elementwise": r"^(?:MIOpenActive|Op\ddTensor|OpTensor)",
    },
    "Composable Kernel": {"convolution": r"kernel_batched_gemm_xdl\w*bwd_weight"},
    "AITER, vLLM and SGLang": {
        "attention": r"^(?:paged_attention_ll4mi|kernel_unified_attention|kernel_paged_attention|reduce_segments$"
        r"|_fwd_(?:grouped_)?kernel_stage[12]$|pa_kernel_func|fmha_(?:fwd|bwd)_hd\d)",
        "gemm": r"^(?:wvSplitK|LLGemm1|_gemm_a\w*w\w*_kernel|_batched_gemm_a\d+w|fused_moe_kernel"
        r"|fmoe_kernel_func|bmm_\w+_t\d+x\d+x\d+)",
        "indexing": r"^store_kvcache<|^create_flashinfer_kv_indices",
        "elementwise": r"^(?:act_and_mul_kernel|rotary_embedding_kernel|fused_rope_kernel)<",
    },
    "Triton and AOTriton": {
        "attention": r"^(?:attn_fwd|bwd_kernel_(?:dk_dv|dq|fuse)|bwd_preprocess(?:_varlen)?)$",
        "gemm": r"^_(?:p_)?matmul_ogs|^_finalize_matmul",
        "indexing": r"^_(?:combined_routing|topk_forward|sum_bitmatrix)",
    },
    "rocPRIM, CUB and Thrust": {
        "indexing": _PRIMITIVE + r".*(?:[sS]ort|[pP]artition|[sS]elect(?!or)|onesweep|[mM]erge)",
        "reduction": _PRIMITIVE + r".*(?:[rR]educe|[sS]can|[hH]istogram)",
        "elementwise": _PRIMITIVE + r".*(?:[tT]ransform|parallel_for|for_each)",
    },
    "rocFFT and cuFFT": {
        "fft": r"^(?:fft_rtc_|transpose_rtc_|(?:r2c|c2r)_(?:even|copy)_\w*rtc|twiddle_gen_|bluestein_\w*rtc)"
        r"|^(?:vector|regular|prime|composite_2way)_fft\w*<",
    },
    "cuDNN": {
        "attention": r"^cudnn::fusion::(?:compute_dot_do_o|convert_dq)",
        "convolution": r"cudnn\w*::.*(?:nchwToNhwc|nhwcToNchw|nhwcAddPadding|[tT]rans(?:form|pose)|init_device_work)"
        r"|^(?:cudnn_)?(?:ampere|volta|turing|maxwell)_\w*cudnn|^(?:implicit|explicit|precomputed)_convolve"
        r"|^fft[12]d_(?:r2c|c2r)_\d|^[dw]grad(?:2d_|_alg\d)|^conv2d_(?:c1_k1|grouped_direct)",
    },
    "cuBLAS": {
        "gemm": r"^nvjet_|^(?:ampere|volta|turing|maxwell)_\w*gemm|^(?:internal::gemvx::|gemv2[NT]_kernel|gemmSN_"
        r"|gemmk1_kernel|gemvNSP_kernel|splitKreduce_kernel<)",
    },
    "PyTorch": {
        "normalization": r"^at::native::\w*elementwise_kernel[^(]*(?:batch_norm|GroupNorm)",
        "reduction": r"^softmax_warp_(?:forward|backward)<",
        "indexing": r"^indexing_backward_kernel\w*<",
        "elementwise": r"^elementwise_kernel_with_index<|^at::native::multi_tensor_apply_kernel[^(]*Copy",
    },
}
_OF_ATEN = {
    "reduction": r"(?:nan)?(?:sum|mean)|prod|a?m(?:ax|in)|aminmax|arg(?:max|min)|all|any|(?:var|std)(?:_mean)?"
    r"|(?:linalg_vector_)?norm|logsumexp|cum(?:sum|prod|max|min)|count_nonzero",
    "elementwise": r"(?:_foreach_)?copy|cat|add|sub|mul|div|where|clamp\w*|relu|threshold\w*|pow|arange",
}
_PREAMBLE = re.compile(r"^\s*(?:std::enable_if<.*?::type |void )?|\(anonymous namespace\)::|\.kd$")
_LONGEST = 4096
"""The rest of a name is template arguments."""


def _compiled(patterns: Mapping[str, str], flags: int = 0) -> list[tuple[str, re.Pattern[str]]]:
    return [(category.strip(), re.compile(pattern, flags)) for category, pattern in patterns.items()]


_BY_WORD = _compiled(_WORDS, re.IGNORECASE)
_BY_KERNEL = [rule for patterns in _KERNELS.values() for rule in _compiled(patterns)]
_BY_ATEN = _compiled({category: f"^aten::(?:{names})_?$" for category, names in _OF_ATEN.items()})


def _first(rules: list[tuple[str, re.Pattern[str]]], name: str) -> str | None:
    return next((category for category, pattern in rules if pattern.search(name)), None)


@lru_cache(1 << 16)
def of_kernel(kernel: str) -> str:
    name = _PREAMBLE.sub("", kernel[:_LONGEST])
    function = re.split(r"[<(]", name, maxsplit=1)[0]
    if (known := _first(_BY_KERNEL, name)) or not _LIBRARY.search(function):
        return known or "other"
    # A library's entry point says nothing, and names the real kernel in its template arguments.
    return _first(_BY_WORD, function) or _first(_BY_WORD, name.partition("(")[0]) or "other"


@lru_cache(1 << 16)
def of_operator(operator: str) -> str | None:
    """None if its name does not tell."""
    name = operator[:_LONGEST]
    if not _OPERATOR_LIBRARY.match(name):
        return _first(_BY_KERNEL, name)
    return _first(_BY_ATEN, name) or _first(_BY_WORD, name[name.index("::") :])


class Categorised(NamedTuple):
    code: Ints
    words: list[str]

    def column(self) -> Column:
        return text(self.code, self.words)


def categorise(operations: Table, classes: Numbers, own: tuple[str, ...] = ()) -> Categorised:
    """`own` has the user's NAME=REGEX, which come first. What is no compute kernel is called by its class."""
    (name, names), (operator, operators) = labels(operations["name"]), labels(operations["operator"])
    sort, first = groups(name, operator, classes.astype(np.int64))
    rules = [(category, re.compile(pattern)) for category, _, pattern in (words.partition("=") for words in own)]

    def category(kernel: str, operator: str, kind: int) -> str:
        if kind != COMPUTE:
            return CATEGORIES[kind]
        return (
            _first(rules, kernel)
            or (operator and (_first(rules, operator) or of_operator(operator)))
            or of_kernel(kernel)
        )

    operators, words = [*operators, ""], dict[str, int]()
    sorts = zip(name[first].tolist(), operator[first].tolist(), classes[first].tolist(), strict=True)
    codes = [words.setdefault(category(names[one], operators[other], kind), len(words)) for one, other, kind in sorts]
    return Categorised(at(np.array(codes, np.int64), sort), list(words))
