"""Whose code a Python frame is. PyTorch cuts `site-packages/` off a path, so a library is told by its name."""

import re
import sys

PROGRAM, LIBRARY, FRAMEWORK = range(3)
"""A library's frame serves where the program has none. Those of PyTorch and of Python itself never do."""

_FRAME = re.compile(r"(?:.*/(site-packages|dist-packages|lib/python3\.\d+)/)?([^/.<]*)[^<]*\(\d+\): ")
_FRAMEWORK = {"torch", "functorch", "triton", "numpy", "typing_extensions", "torchinductor", *sys.stdlib_module_names}
_FRAMEWORK -= {"code", "profile", "trace"}  # more likely the user's
_LIBRARIES = {
    *("torchvision", "torchaudio", "torchmetrics", "torchao", "timm", "einops", "tqdm", "tensorboard", "wandb"),
    *("transformers", "diffusers", "accelerate", "peft", "trl", "datasets", "lightning", "pytorch_lightning"),
    *("deepspeed", "apex", "transformer_engine", "flash_attn", "flashinfer", "xformers", "aiter", "bitsandbytes"),
    *("pandas", "scipy", "sklearn", "PIL", "ray", "zmq", "pytest", "_pytest", "pluggy"),
}


def owner_of(frame: str) -> int:
    """Of `file.py(line): function`. Built-in functions and modules' labels have no file."""
    if frame.startswith("<ipython-input"):
        return PROGRAM
    found = _FRAME.match(frame)
    if not found or found[2] in _FRAMEWORK or "torchinductor_" in frame:
        return FRAMEWORK
    return LIBRARY if found[1] or found[2] in _LIBRARIES else PROGRAM
