"""Models from transformers, timm and torchvision, with random weights. Each function gives a model and its step."""

from dataclasses import dataclass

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


def vit_inference():
    return _inference(timm.create_model("vit_small_patch16_224"), _called, _pictures(224))


def resnet18_training():
    return _training(torchvision.models.resnet18(), _classified, _pictures(32))


def gpt2_training():
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4))
    return _training(model, _next_token, _tokens(1024))


def convnext_inference():
    return _inference(timm.create_model("convnext_tiny"), _called, _pictures(224))


def distilbert_training():
    model = transformers.DistilBertForMaskedLM(transformers.DistilBertConfig(n_layers=3))
    return _training(model, _next_token, _tokens(256))


def bert_inference():
    return _inference(transformers.BertModel(transformers.BertConfig()), _first_output, _tokens(64))


def llama_inference():
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 6, "num_attention_heads": 16}
    return _inference(transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes)), _first_output, _tokens(16))


def squeezenet_training():
    return _training(torchvision.models.squeezenet1_1(), _classified, _pictures(64))


def vgg_training():
    return _training(torchvision.models.vgg11_bn(), _classified, _pictures(224))


def mixer_inference():
    return _inference(timm.create_model("mixer_b16_224"), _called, _pictures(224))


def roberta_training():
    model = transformers.RobertaForMaskedLM(transformers.RobertaConfig(num_hidden_layers=3))
    return _training(model, _next_token, _tokens(256))


def swin_inference():
    return _inference(timm.create_model("swin_tiny_patch4_window7_224"), _called, _pictures(224))


def opt_inference():
    return _inference(transformers.OPTModel(transformers.OPTConfig(num_hidden_layers=8)), _first_output, _tokens(32))


def alexnet_training():
    return _training(torchvision.models.alexnet(), _classified, _pictures(128))


def electra_training():
    model = transformers.ElectraForMaskedLM(transformers.ElectraConfig(num_hidden_layers=3))
    return _training(model, _next_token, _tokens(128))


def resnet50_inference():
    return _inference(torchvision.models.resnet50(), _called, _pictures(224))


def deit_training():
    return _training(timm.create_model("deit_base_patch16_224", depth=6), _classified, _pictures(224))


SETS = {
    "tuning": {
        "vit-inference": Program(vit_inference, 4),
        "resnet18-training": Program(resnet18_training, 32),
        "gpt2-training": Program(gpt2_training, 16, reads_result=False),
        "convnext-inference": Program(convnext_inference, 128),
        "distilbert-training": Program(distilbert_training, 32),
        "bert-inference": Program(bert_inference, 4),
        "llama-inference": Program(llama_inference, 4),
        "squeezenet-training": Program(squeezenet_training, 16),
        "vgg-training": Program(vgg_training, 96),
        "mixer-inference": Program(mixer_inference, 192, reads_result=False),
        "roberta-training": Program(roberta_training, 64),
    },
    "held-out": {
        "swin-inference": Program(swin_inference, 2),
        "opt-inference": Program(opt_inference, 4),
        "alexnet-training": Program(alexnet_training, 16),
        "electra-training": Program(electra_training, 16),
        "resnet50-inference": Program(resnet50_inference, 256),
        "deit-training": Program(deit_training, 128, reads_result=False),
    },
}
