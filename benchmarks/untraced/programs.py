"""Other people's models with random weights. Each library is in one of the two sets, and never in both."""

import torch
from torch.nn import functional

from benchmarks.untraced.loops import DEVICE, Loop, WithNorms, WithScaler, hugging_face_trainer, lightning_trainer


def timm_model(name, **sizes):
    import timm

    return lambda: timm.create_model(name, **sizes)


def transformer(name, **sizes):
    import transformers

    model = getattr(transformers, name)
    return lambda: model(model.config_class(vocab_size=8192, **sizes))


def vision_model(name, **sizes):
    import torchvision

    return lambda: torchvision.models.get_model(name, **sizes)


def speech_model(layers):
    from torchaudio import models

    convolutions = [(512, 10, 5), *[(512, 3, 2)] * 4, *[(512, 2, 2)] * 2]
    encoder = (768, 0.1, 128, 16, layers, 12, 0.1, 3072, 0.0, 0.1, False, 0.0)
    return lambda: models.wav2vec2_model("group_norm", convolutions, False, *encoder, 32)


def graph_model(name, nodes):
    from torch_geometric.nn import models

    class OnOneGraph(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(models, name)(64, 128, 8, 10)
            self.register_buffer("edges", torch.randint(nodes, (2, 8 * nodes)))

        def forward(self, features):
            return self.model(features, self.edges)

    return OnOneGraph


def medical_model(name, **sizes):
    from monai.networks import nets

    return lambda: getattr(nets, name)(**sizes)


def diffusion_model(**sizes):
    import diffusers

    class AtOneTime(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = diffusers.UNet2DModel(**sizes)
            self.register_buffer("time", torch.tensor([500]))

        def forward(self, batch):
            return self.model(batch, self.time).sample

    return AtOneTime


def simple_vit(depth, **sizes):
    import vit_pytorch

    return lambda: vit_pytorch.SimpleViT(image_size=224, patch_size=16, num_classes=1000, depth=depth, **sizes)


def pictures(side):
    return lambda: torch.rand(3, side, side)


def tokens(length):
    return lambda: torch.randint(5, 1000, (length,))


def sound(samples):
    return lambda: torch.rand(samples)


def photos(transform):
    from PIL import Image

    photo = Image.fromarray(torch.randint(256, (256, 256, 3), dtype=torch.uint8).numpy())
    return lambda: transform(photo)


def timm_photos(side):
    from timm.data import create_transform

    return photos(create_transform(side, is_training=True, color_jitter=None))


def vision_photos(side):
    from torchvision.transforms import v2

    steps = [v2.ToImage(), v2.RandomResizedCrop(side), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, scale=True)]
    return photos(v2.Compose(steps))


def medical_photos(side):
    from monai import transforms

    photo = torch.rand(3, 256, 256)
    steps = [transforms.RandSpatialCrop(side), transforms.RandFlip(), transforms.NormalizeIntensity()]
    transform = transforms.Compose(steps)
    return lambda: transform(photo).as_tensor()


def best(model, batch):
    return model(batch).amax()


def first_output(model, batch):
    return model(batch)[0].float().square().mean()


def squared(model, batch):
    return model(batch).float().square().mean()


def classified(model, batch):
    return functional.cross_entropy(model(batch), torch.zeros(len(batch), dtype=torch.long, device=DEVICE))


def next_token(model, batch):
    return model(input_ids=batch, use_cache=False).logits[:, -1].argmax()


def language_loss(model, batch):
    return model(input_ids=batch, labels=batch).loss


def generated(model, batch):
    return model.generate(batch, min_new_tokens=3, max_new_tokens=3, do_sample=False, pad_token_id=0).amax()


def sgd(model):
    return torch.optim.SGD(model.parameters(), 1e-4, 0.9)


def adam(model):
    return torch.optim.AdamW(model.parameters(), 1e-5)


_NARROW = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16, "num_key_value_heads": 4}


_IN_COLOUR = {"spatial_dims": 2, "in_channels": 3}


def _unet(width):
    blocks = {"down_block_types": ("DownBlock2D", "AttnDownBlock2D"), "up_block_types": ("AttnUpBlock2D", "UpBlock2D")}
    return diffusion_model(block_out_channels=(width, 2 * width), attention_head_dim=64, **blocks)


def _gpt2():
    return transformer("GPT2LMHeadModel", n_layer=6, bos_token_id=0, eos_token_id=0)


def _bert():
    return transformer("BertForMaskedLM", num_hidden_layers=6)


# programs.toml lists each program's faults, and its set.
PROGRAMS = {
    "vit-inference": lambda: Loop(timm_model("vit_small_patch16_224"), best, pictures(224), 4),
    "efficientnet-inference": lambda: Loop(timm_model("efficientnet_b0"), best, pictures(224), 2),
    "convnext-inference": lambda: Loop(timm_model("convnext_tiny"), best, pictures(224), 16),
    "bert-inference": lambda: Loop(transformer("BertModel"), first_output, tokens(64), 4),
    "llama-inference": lambda: Loop(
        transformer("LlamaForCausalLM", num_hidden_layers=8, **_NARROW), next_token, tokens(16), 4
    ),
    "qwen-generation": lambda: Loop(
        transformer("Qwen2ForCausalLM", num_hidden_layers=3, **_NARROW), generated, tokens(16), 2
    ),
    "mixtral-inference": lambda: Loop(
        transformer("MixtralForCausalLM", num_hidden_layers=2, experts_implementation="eager", **_NARROW),
        next_token,
        tokens(32),
        2,
    ),
    "resnet18-training": lambda: Loop(timm_model("resnet18"), classified, pictures(32), 64, optimizer=sgd),
    "gpt2-scaler": lambda: WithScaler(_gpt2(), language_loss, tokens(1024), 16, optimizer=adam),
    "gpt2-norms": lambda: WithNorms(_gpt2(), language_loss, tokens(1024), 16, optimizer=adam),
    "deit-empty-cache": lambda: Loop(
        timm_model("deit_base_patch16_224", depth=6), classified, pictures(224), 128, optimizer=adam
    ),
    "bert-training": lambda: Loop(_bert(), language_loss, tokens(256), 112, source="host", optimizer=adam),
    "bert-trainer": lambda: hugging_face_trainer(_bert(), tokens(256), 112),
    "gpt2-trainer": lambda: hugging_face_trainer(_gpt2(), tokens(512), 32),
    "mixer-pageable": lambda: Loop(timm_model("mixer_b16_224"), best, pictures(224), 128, source="host"),
    "resnet26-loader": lambda: Loop(
        timm_model("resnet26"), classified, timm_photos(160), 48, source="loader", optimizer=sgd
    ),
    "regnet-inference": lambda: Loop(vision_model("regnet_y_400mf"), best, pictures(224), 4),
    "swin-inference": lambda: Loop(vision_model("swin_t"), best, pictures(224), 2),
    "mobilenet-inference": lambda: Loop(vision_model("mobilenet_v3_large"), best, pictures(224), 8),
    "wav2vec-inference": lambda: Loop(speech_model(12), first_output, sound(32_000), 2),
    "sage-training": lambda: Loop(
        graph_model("GraphSAGE", 4096), classified, lambda: torch.rand(64), 4096, optimizer=sgd
    ),
    "squeezenet-training": lambda: Loop(vision_model("squeezenet1_1"), classified, pictures(64), 32, optimizer=sgd),
    "vgg-scaler": lambda: WithScaler(vision_model("vgg11_bn"), classified, pictures(224), 96, optimizer=sgd),
    "resnet34-norms": lambda: WithNorms(vision_model("resnet34"), classified, pictures(224), 192, optimizer=sgd),
    "vit32-empty-cache": lambda: Loop(vision_model("vit_b_32"), classified, pictures(224), 256, optimizer=adam),
    "wav2vec-training": lambda: Loop(speech_model(6), first_output, sound(48_000), 48, source="host", optimizer=adam),
    "resnet18-lightning": lambda: lightning_trainer(vision_model("resnet18"), classified, pictures(224), 256),
    "alexnet-lightning-loader": lambda: lightning_trainer(
        vision_model("alexnet"), classified, vision_photos(128), 32, loads=True
    ),
    "resnet50-pageable": lambda: Loop(vision_model("resnet50"), best, pictures(224), 128, source="host"),
    "vgg16-loader": lambda: Loop(
        vision_model("vgg16"), classified, vision_photos(224), 48, source="loader", optimizer=sgd
    ),
    "unet-inference": lambda: Loop(_unet(64), best, pictures(32), 2),
    "segresnet-inference": lambda: Loop(medical_model("SegResNet", **_IN_COLOUR), best, pictures(128), 2),
    "senet-inference": lambda: Loop(medical_model("SEResNet50", **_IN_COLOUR), best, pictures(128), 2),
    "small-unet-training": lambda: Loop(
        medical_model("UNet", out_channels=2, channels=(16, 32, 64, 128), strides=(2, 2, 2), **_IN_COLOUR),
        squared,
        pictures(64),
        8,
        optimizer=sgd,
    ),
    "unet-norms": lambda: WithNorms(_unet(128), squared, pictures(32), 96, optimizer=sgd),
    "simple-vit-scaler": lambda: WithScaler(
        simple_vit(6, dim=768, heads=12, mlp_dim=3072), classified, pictures(224), 128, optimizer=adam
    ),
    "basic-unet-empty-cache": lambda: Loop(
        medical_model("BasicUNet", **_IN_COLOUR), squared, pictures(256), 24, optimizer=adam
    ),
    "unet-pageable": lambda: Loop(medical_model("BasicUNet", **_IN_COLOUR), best, pictures(256), 48, source="host"),
    "segresnet-loader": lambda: Loop(
        medical_model("SegResNet", **_IN_COLOUR), squared, medical_photos(128), 24, source="loader", optimizer=sgd
    ),
}
