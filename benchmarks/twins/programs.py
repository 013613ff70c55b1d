"""Models from transformers, timm and torchvision, with random weights."""

from dataclasses import dataclass, replace

import timm
import torch
import torchvision
import transformers
from torch.nn import functional


@dataclass(frozen=True)
class Program:
    build: object
    batch: int
    reads_result: bool = True
    """Whether each step ends by reading its result, which waits for the GPU."""


def _training(model, loss_of, batch_of):
    model = model.cuda().train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def step(batch):
        with torch.autocast("cuda", torch.bfloat16):
            loss = loss_of(model, batch.to("cuda", non_blocking=True))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return model, step, batch_of


def _inference(model, output_of, batch_of):
    model = model.cuda().eval().bfloat16()

    @torch.inference_mode()
    def step(batch):
        batch = batch.to("cuda", non_blocking=True)
        return output_of(model, batch.bfloat16() if batch.is_floating_point() else batch).float().amax()

    return model, step, batch_of


def _pictures(side):
    return lambda count: torch.rand(count, 3, side, side).pin_memory()


def _tokens(length):
    return lambda count: torch.randint(5, 1000, (count, length)).pin_memory()


def _classified(model, pictures):
    return functional.cross_entropy(model(pictures), torch.zeros(len(pictures), dtype=torch.long, device="cuda"))


def _next_token(model, tokens):
    return model(input_ids=tokens, labels=tokens).loss


def _called(model, batch):
    return model(batch)


def _first_output(model, tokens):
    return model(input_ids=tokens)[0]


def _built(name):
    library, _, model = name.partition(":")
    return timm.create_model(model) if library == "timm" else torchvision.models.get_model(model)


def _configured(name, sizes):
    model = getattr(transformers, name)
    return model(model.config_class(**sizes))


def classifying(name, batch):
    return Program(lambda: _inference(_built(name), _called, _pictures(224)), batch)


def learning_pictures(name, side, batch):
    return Program(lambda: _training(_built(name), _classified, _pictures(side)), batch)


def encoding(name, length, batch, **sizes):
    return Program(lambda: _inference(_configured(name, sizes), _first_output, _tokens(length)), batch)


def learning_text(name, length, batch, **sizes):
    return Program(lambda: _training(_configured(name, sizes), _next_token, _tokens(length)), batch)


def running_ahead(program):
    return replace(program, reads_result=False)


_NARROW = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16}
# Whoever tunes on the second set must move it into the first, and choose other programs for it.
SETS = {
    "tuning": {
        "vit-inference": classifying("timm:vit_small_patch16_224", 4),
        "convnext-inference": classifying("timm:convnext_tiny", 128),
        "mixer-inference": running_ahead(classifying("timm:mixer_b16_224", 192)),
        "swin-inference": classifying("timm:swin_tiny_patch4_window7_224", 2),
        "resnet50-inference": classifying("torchvision:resnet50", 256),
        "resnet18-training": learning_pictures("torchvision:resnet18", 32, 32),
        "squeezenet-training": learning_pictures("torchvision:squeezenet1_1", 64, 16),
        "vgg-training": learning_pictures("torchvision:vgg11_bn", 224, 96),
        "alexnet-training": learning_pictures("torchvision:alexnet", 128, 16),
        "deit-training": running_ahead(
            Program(
                lambda: _training(timm.create_model("deit_base_patch16_224", depth=6), _classified, _pictures(224)), 128
            )
        ),
        "bert-inference": encoding("BertModel", 64, 4),
        "llama-inference": encoding("LlamaForCausalLM", 16, 4, num_hidden_layers=6, **_NARROW),
        "opt-inference": encoding("OPTModel", 32, 4, num_hidden_layers=8),
        "gpt2-training": running_ahead(learning_text("GPT2LMHeadModel", 1024, 16, n_layer=4)),
        "distilbert-training": learning_text("DistilBertForMaskedLM", 256, 32, n_layers=3),
        "roberta-training": learning_text("RobertaForMaskedLM", 256, 64, num_hidden_layers=3),
        "electra-training": learning_text("ElectraForMaskedLM", 128, 16, num_hidden_layers=3),
    },
    "held-out": {
        "mobilenet-inference": classifying("torchvision:mobilenet_v2", 4),
        "efficientnet-inference": classifying("torchvision:efficientnet_b0", 256),
        "resnet34-training": learning_pictures("torchvision:resnet34", 64, 16),
        "vgg16-training": running_ahead(learning_pictures("torchvision:vgg16", 224, 64)),
        "albert-inference": encoding("AlbertModel", 64, 4, **_NARROW),
        "neox-training": learning_text("GPTNeoXForCausalLM", 512, 16, num_hidden_layers=3, **_NARROW),
    },
}
