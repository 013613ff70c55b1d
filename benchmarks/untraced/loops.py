"""Inference and training loops with faults that can be switched off. A loop runs until its clock stops it."""

import os
from functools import cache
from itertools import repeat
from tempfile import TemporaryDirectory

import torch
from torch.utils import data

DEVICE = os.environ.get("BENCHMARK_DEVICE", "cuda")
_WORKERS = 8


class Samples(data.Dataset):
    def __init__(self, make):
        self.make = make

    def __len__(self):
        return 100_000

    def __getitem__(self, _):
        return self.make()


def loader(sample, size, *, in_workers):
    workers = {"num_workers": _WORKERS, "multiprocessing_context": "fork"} if in_workers else {}
    return data.DataLoader(Samples(sample), size, pin_memory=True, **workers)


class Loop:
    """`forward(model, batch)` gives one number. `sample()` makes one input on the host.

    `source` is "gpu" for a batch that stays there, "host" for one that is uploaded in each step, or "loader".
    """

    scaled = logs_norms = False

    def __init__(self, model, forward, sample, size, *, source="gpu", optimizer=None):
        self.build, self.forward, self.sample, self.size = cache(lambda: model().to(DEVICE)), forward, sample, size
        self.source, self.make_optimizer = source, optimizer and cache(optimizer)

    def __call__(self, clock, faults, *, captured=False):
        work = self._training(faults) if self.make_optimizer else self._inference()
        batch = self._batch()
        if captured:
            work = _captured(work, batch.to(DEVICE))
        if self.source == "loader":
            batches = loader(self.sample, self.size, in_workers="loader" not in faults)
        elif self.source == "gpu":
            batches = repeat(batch.to(DEVICE))
        else:
            batches = repeat(batch if "pageable" in faults or DEVICE == "cpu" else batch.pin_memory())
        for batch in batches:
            if "empty_cache" in faults:
                torch.cuda.empty_cache()
            clock.begin()
            result = work(batch.to(DEVICE, non_blocking="pageable" not in faults))
            if "item" in faults:
                result.item()
            clock.end()

    def _batch(self):
        return torch.stack([self.sample()] * self.size)

    def _inference(self):
        model = self.build().eval().bfloat16()

        @torch.no_grad()
        def infer(batch):
            return self.forward(model, batch.bfloat16() if batch.is_floating_point() else batch)

        return infer

    def _training(self, faults):
        model = self.build().train()
        optimizer, scaled = self.make_optimizer(model), self.scaled
        scaler = torch.amp.GradScaler(DEVICE, init_scale=1, enabled=scaled)

        def train(batch):
            optimizer.zero_grad()
            with torch.autocast(DEVICE, torch.float16 if scaled else torch.bfloat16, cache_enabled=False):
                loss = self.forward(model, batch)
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            if self.logs_norms:
                norms = (weight.grad.norm() for weight in model.parameters() if weight.grad is not None)
                self.norms = [norm.item() if "norms" in faults else norm for norm in norms]
            if "scaler" in faults:
                scaler.step(optimizer)  # it reads back whether any gradient overflowed
            else:
                optimizer.step()
            scaler.update()
            return loss.detach()

        return train


class WithScaler(Loop):
    scaled = True


class WithNorms(Loop):
    logs_norms = True


def _captured(work, batch):
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work(batch)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        result = work(batch)

    def replay(_, captured_input=batch):
        graph.replay()
        return result

    return replay


def hugging_face_trainer(model, sample, size):
    """Its check for NaN losses reads the loss back in every step."""
    import transformers

    model = cache(model)

    def loop(clock, faults):
        class Ticks(transformers.TrainerCallback):
            def on_step_begin(self, *_, **__):
                clock.begin()

            def on_step_end(self, *_, **__):
                clock.end()

        with TemporaryDirectory() as folder:
            arguments = transformers.TrainingArguments(
                folder,
                per_device_train_batch_size=size,
                bf16=DEVICE == "cuda",
                logging_nan_inf_filter="item" in faults,
                logging_strategy="no",
                save_strategy="no",
                disable_tqdm=True,
                report_to="none",
                accelerator_config={"non_blocking": True},
            )
            tokens = sample()
            samples = Samples(lambda: {"input_ids": tokens, "labels": tokens})
            transformers.Trainer(model(), arguments, train_dataset=samples, callbacks=[Ticks()]).train()

    return loop


def lightning_trainer(model, forward, sample, size, *, loads=False):
    import lightning

    model = cache(model)

    def loop(clock, faults):
        class Module(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.model = model()

            def transfer_batch_to_device(self, *arguments):
                clock.begin()
                return super().transfer_batch_to_device(*arguments)

            def training_step(self, batch, _):
                loss = forward(self.model, batch)
                self.last_loss = loss.item() if "item" in faults else loss.detach()
                return loss

            def on_train_batch_end(self, *_):
                clock.end()

            def configure_optimizers(self):
                return torch.optim.AdamW(self.parameters(), 1e-5)

        batches = loader(sample, size, in_workers=loads and "loader" not in faults)
        quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
        trainer = lightning.Trainer(accelerator=DEVICE, devices=1, precision="bf16-mixed", max_epochs=1, **quiet)
        trainer.fit(Module(), batches if loads else repeat(next(iter(batches))))

    return loop
