"""Runs the examples on real weights beside PyTorch, and takes what they train back there. It downloads 400 MB."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import snapshot_download
from PIL import Image
from PIL.ImageFilter import GaussianBlur
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoTokenizer, GPT2LMHeadModel

TOLERANCE = 1e-3
PROMPT = "Weft's  naïve “tokeniser” reads 3.14159 & 日本語,\n\tand the weather today is"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def require(what: str, holds: bool) -> None:
    print(f"{'ok' if holds else 'FAILED':6} {what}", flush=True)
    if not holds:
        sys.exit(1)


def require_close(what: str, found: Tensor, expected: Tensor) -> None:
    difference = (found - expected).abs().max().item()
    require(f"{what}: logits differ by at most {difference:.1e}", difference < TOLERANCE)


def check_gpt2(program: Path, work: Path) -> None:
    names = ["config.json", "merges.txt", "model.safetensors", "vocab.json"]
    folder = Path(snapshot_download("distilbert/distilgpt2", allow_patterns=names))
    model, tokeniser = GPT2LMHeadModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    x = torch.tensor([tokeniser.encode(PROMPT)])

    text = run(program, folder, "--prompt", PROMPT, "--tokens", "12", "--logits", work / "out.npz")
    found = np.load(work / "out.npz")
    require("distilgpt2: the same tokens", np.array_equal(found["x"], x))
    require_close("distilgpt2", torch.from_numpy(found["logits"]), model(x).logits)
    written = model.generate(x, max_new_tokens=12, do_sample=False, pad_token_id=tokeniser.eos_token_id)
    require("distilgpt2: the same text", text == tokeniser.decode(written[0]) + "\n")

    lesson = torch.tensor([tokeniser.encode(Path("LICENSE").read_text(encoding="utf-8"))])
    before = model(lesson, labels=lesson).loss.item()
    tune = [program, folder, "--prompt", PROMPT, "--tokens", "0", "--learn", "LICENSE", "--steps", "5"]
    run(*tune, "--logits", work / "out.npz", "--save", work / "tuned.safetensors")
    tuned = load_file(work / "tuned.safetensors")
    model.load_state_dict(tuned, strict=True)
    after = model(lesson, labels=lesson).loss.item()
    require(
        f"distilgpt2, fine-tuned: loads strictly, and its loss fell from {before:.2f} to {after:.2f}", after < before
    )
    require("distilgpt2, fine-tuned: still tied", torch.equal(tuned["lm_head.weight"], tuned["transformer.wte.weight"]))
    require_close("distilgpt2, fine-tuned", torch.from_numpy(np.load(work / "out.npz")["logits"]), model(x).logits)

    # A pickle under the weights' name is refused with a line that converts it. The result goes back as a sharded set.
    for name in ("config.json", "merges.txt", "vocab.json"):
        shutil.copy(folder / name, work)
    torch.save(model.state_dict(), work / "model.safetensors")
    refusal = subprocess.run([program, work], capture_output=True, text=True, check=False).stderr
    run(sys.executable, "-c", refusal.splitlines()[-1].strip())
    (work / "model.new.safetensors").replace(work / "model.safetensors")
    run(program, work, "--tokens", "0", "--save", work / "model.safetensors.index.json")
    (work / "model.safetensors").unlink()
    require_close(
        "distilgpt2, by way of a pickle and shards", GPT2LMHeadModel.from_pretrained(work)(x).logits, model(x).logits
    )


def check_resnet18(program: Path, work: Path, fashion_mnist: Path) -> None:
    folder = Path(snapshot_download("timm/resnet18.a1_in1k", allow_patterns=["model.safetensors"]))
    model = timm.create_model("resnet18.a1_in1k").eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    picture = Image.effect_mandelbrot((400, 300), (-2, -1.1, 0.9, 1.1), 40).convert("RGB").filter(GaussianBlur(4))
    picture.save(work / "picture.png")

    run(program, folder, work / "picture.png", "--logits", work / "out.safetensors")
    found = load_file(work / "out.safetensors")
    require_close("resnet18", found["logits"], model(found["x"]))
    prepared = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(picture)
    require(
        "resnet18: the picture is prepared as by timm, but for resampling", (prepared - found["x"]).abs().mean() < 0.05
    )

    outputs = ["--logits", work / "out.safetensors", "--save", work / "tuned.safetensors"]
    report = run(program, folder, work / "picture.png", "--learn", fashion_mnist, *outputs)
    accuracy = float(report.split("validation_accuracy ")[1].split()[0])
    model.reset_classifier(10)
    model.load_state_dict(load_file(work / "tuned.safetensors"), strict=True)
    require(f"resnet18, with a new head: loads strictly, and gets {accuracy:.0%} right", accuracy > 0.7)
    require_close("resnet18, with a new head", load_file(work / "out.safetensors")["logits"], model(found["x"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built examples")
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, torch.no_grad():
        check_gpt2(args.programs / "gpt2", Path(work))
        check_resnet18(args.programs / "resnet18", Path(work), args.data)


if __name__ == "__main__":
    main()
