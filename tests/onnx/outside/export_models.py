"""Writes real models as ONNX files, each with sample inputs and with PyTorch's gradients for those.

For a model NAME, the folder gets NAME.onnx, NAME.inputs.npz and NAME.gradients.npz. The gradients are those of the mean
square of the first output, in each floating input and in each parameter that the file stores, as it is or transposed.
"""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn


@dataclass
class Source:
    module: nn.Module
    inputs: dict[str, Tensor]
    published: str | None = None  # a file that stands in for PyTorch's export
    optimize: bool = True


class Calling(nn.Module):
    """Gives a model a signature of plain tensors."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.model, *inputs)


def with_statistics(module: nn.Module, x: Tensor) -> Source:
    """Without weights that were trained, the running statistics must at least fit the data."""
    with torch.no_grad():
        for _ in range(30):
            module(torch.randn(2, *x.shape[1:]))
    return Source(module, {"x": x})


def policy() -> Source:
    layers = nn.Linear(17, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 6)
    return Source(nn.Sequential(*layers), {"x": torch.randn(1, 17)})


def resnet18() -> Source:
    return Source(timm.create_model("resnet18.a1_in1k", pretrained=True), {"x": torch.randn(1, 3, 224, 224)})


def resnet18_with_norms() -> Source:
    """The exporter usually folds each BatchNorm into its convolution."""
    return replace(resnet18(), optimize=False)


def mobilenet_v2() -> Source:
    return with_statistics(torchvision.models.mobilenet_v2(), torch.randn(1, 3, 224, 224))


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()

        def block(before: int, after: int) -> nn.Module:
            pairs = ((before, after), (after, after))
            return nn.Sequential(
                *(x for a, b in pairs for x in (nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU()))
            )

        self.down = nn.ModuleList(map(block, (3, *widths), widths))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.up = nn.ModuleList(block(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Any:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for widen, block in zip(self.widen, self.up, strict=True):
            x = block(torch.cat([skips.pop(), widen(x)], 1))
        return self.head(x)


def unet() -> Source:
    return with_statistics(UNet(), torch.randn(1, 3, 128, 128))


def lstm() -> Source:
    module = Calling(nn.LSTM(40, 128, 2), lambda model, x: model(x)[0])
    return Source(module, {"x": torch.randn(100, 1, 40)})


def minilm() -> Source:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = torch.randint(1000, 20000, (1, 128))
    inputs = {
        "input_ids": tokens,
        "attention_mask": (torch.arange(128) < 120).long()[None],
        "token_type_ids": tokens * 0,
    }
    module = Calling(model, lambda model, *arguments: model(*arguments).last_hidden_state)
    return Source(module, inputs, hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def distilgpt2() -> Source:
    """One token, after 127 that are in the cache."""

    def step(model: Any, tokens: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = model(tokens, past_key_values=cache, use_cache=True).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    past = {f"past_{index}": torch.randn(1, 12, 127, 64) for index in range(12)}
    return Source(Calling(model, step), {"tokens": torch.tensor([[464]])} | past)


def whisper_encoder() -> Source:
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return Source(Calling(encoder, lambda model, x: model(x).last_hidden_state), {"x": torch.randn(1, 80, 3000)})


MODELS = (policy, resnet18, resnet18_with_norms, mobilenet_v2, unet, lstm, minilm, distilgpt2, whisper_encoder)


def stored_gradients(module: nn.Module, model: onnx.ModelProto) -> dict[str, Any]:
    """By their names in the file. The exporter renames what it transposes, so they are found by their values."""
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in model.graph.initializer}
    pairs = [
        (name, index, turn(parameter.grad.float().numpy()))
        for index, parameter in enumerate(module.parameters())
        if parameter.grad is not None
        for turn in (np.asarray, np.transpose)[: parameter.ndim]
        for name, x in stored.items()
        if x.shape == turn(parameter.detach().numpy()).shape and np.array_equal(x, turn(parameter.detach().numpy()))
    ]
    names, indices, _ = zip(*pairs, strict=True)
    return {name: x for name, index, x in pairs if names.count(name) == 1 and indices.count(index) == 1}


def write(make: Callable[[], Source], stem: Path) -> None:
    torch.manual_seed(0)
    source = make()
    module, arguments = source.module.eval(), tuple(source.inputs.values())
    np.savez(f"{stem}.inputs.npz", allow_pickle=False, **{name: x.numpy() for name, x in source.inputs.items()})
    if source.published:
        shutil.copyfile(source.published, f"{stem}.onnx")
    else:
        torch.onnx.export(
            module, arguments, f"{stem}.onnx", input_names=[*source.inputs], optimize=source.optimize, verbose=False
        )

    module.double().requires_grad_()
    wide = {name: x.double().requires_grad_() if x.is_floating_point() else x for name, x in source.inputs.items()}
    result = module(*wide.values())
    (result[0] if isinstance(result, tuple) else result).square().mean().backward()
    gradients = {name: x.grad.float().numpy() for name, x in wide.items() if x.grad is not None}
    gradients |= stored_gradients(module, onnx.load(f"{stem}.onnx"))
    np.savez(f"{stem}.gradients.npz", allow_pickle=False, **gradients)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for make in MODELS:
        if not (folder / f"{make.__name__}.gradients.npz").exists():
            write(make, folder / make.__name__)


if __name__ == "__main__":
    main()
