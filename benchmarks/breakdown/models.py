"""Whole models from public libraries, with random weights. Each entry builds one step."""

import torch

from benchmarks.breakdown.operators import FLOAT, HALF, tensor


def stepping(model, forward, *, train, dtype=HALF, compiled=False, fused=None):
    model = model.cuda().train(train)
    optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
    model = torch.compile(model) if compiled else model

    def step():
        with torch.set_grad_enabled(train), torch.autocast("cuda", HALF, enabled=dtype == HALF):
            loss = forward(model)
        if train:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    return step


def vision(name, batch, **options):
    import timm

    images, classes = tensor(batch, 3, 224, 224, dtype=FLOAT, grad=False), torch.randint(1000, (batch,)).cuda()
    loss = torch.nn.functional.cross_entropy
    return stepping(timm.create_model(name), lambda model: loss(model(images), classes), **options)


def language(name, sizes, head="AutoModelForCausalLM", **options):
    import transformers

    model = getattr(transformers, head).from_config(transformers.AutoConfig.for_model(name, **sizes))
    tokens = torch.randint(5, 1000, (16, 512)).cuda()
    return stepping(model, lambda model: model(input_ids=tokens, labels=tokens).loss, **options)


DECODER = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 2, "num_attention_heads": 16}
DECODER |= {"num_key_value_heads": 4, "vocab_size": 32000}
TUNING = {
    "resnet18": lambda: vision("resnet18", 256, train=True),
    "gpt2": lambda: language("gpt2", {"n_layer": 2}, train=True),
    "llama": lambda: language("llama", DECODER, train=True, fused=True),
    "vit-float32": lambda: vision("vit_tiny_patch16_224", 256, train=False, dtype=FLOAT),
    "gpt2-compiled": lambda: language("gpt2", {"n_layer": 1}, train=True, compiled=True),
}
HELD_OUT = {
    "convnext": lambda: vision("convnext_tiny", 64, train=True),
    "efficientnet": lambda: vision("efficientnet_b0", 128, train=True),
    "swin": lambda: vision("swin_tiny_patch4_window7_224", 64, train=True),
    "regnet-float32": lambda: vision("regnety_016", 64, train=True, dtype=FLOAT),
    "densenet": lambda: vision("densenet121", 128, train=False),
    "bert": lambda: language("bert", {"num_hidden_layers": 3}, "AutoModelForMaskedLM", train=True),
    "t5": lambda: language("t5", {"num_layers": 2, "decoder_start_token_id": 0}, "AutoModelForSeq2SeqLM", train=True),
    "mixtral": lambda: language("mixtral", DECODER, train=True),
    "qwen3": lambda: language("qwen3", DECODER, train=False),
}


def products(size, count, dtype=HALF):
    left, right = (tensor(size, size, dtype=dtype, grad=False) for _ in range(2))
    return lambda: [left @ right for _ in range(count)]


def strided_sums(dense):
    rows = tensor(8192, 8192, grad=False)
    other = rows.clone() if dense else rows.clone().t()
    return lambda: [rows + other for _ in range(6)]


def beside(*parts):
    return lambda: [part() for part in parts]


def slow_host():
    small = tensor(8, grad=False)
    return lambda: [(small.neg(), sum(range(20000))) for _ in range(20)]


# In each pair one row is far from its roofline, and then near it with about the same work.
PAIRS = {
    "awkward": lambda fixed: beside(products(4096 if fixed else 4097, 4), strided_sums(True)),
    "awkward-float16": lambda fixed: beside(products(6144 if fixed else 6145, 2, torch.float16), strided_sums(True)),
    "strided": lambda fixed: beside(products(4096, 8), strided_sums(fixed)),
    "awkward-slow-host": lambda fixed: beside(products(4096 if fixed else 4097, 2), slow_host()),
    "strided-slow-host": lambda fixed: beside(strided_sums(fixed), slow_host()),
}
