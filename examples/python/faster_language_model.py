"""Times a published language model, forward and backward, with and without dynreduce.torch.

pip install torch transformers
python faster_language_model.py [MODEL]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import dynreduce.torch

TEXT = "A reduction turns many numbers into one, and a softmax turns them into shares of one. "


def compare(label: str, step: Callable[[], Any], rounds: int) -> None:
    """The two take turns. The first round is left out, since it compiles our kernels."""
    times: dict[str, list[float]] = {"PyTorch": [], "dynreduce": []}
    losses = {}
    for _ in range(1 + rounds):
        for side, its_times in times.items():
            if side == "dynreduce":
                dynreduce.torch.enable()
            start = time.perf_counter()
            losses[side] = step().item()
            its_times.append(time.perf_counter() - start)
            dynreduce.torch.disable()
    theirs, ours = (1e3 * statistics.median(each[1:]) for each in times.values())
    print(f"{label}: {theirs:.1f} ms, and {ours:.1f} ms with dynreduce ({theirs / ours:.2f}x)")
    print(f"  loss {losses['PyTorch']:.4f}, and {losses['dynreduce']:.4f}")


def main() -> None:
    on_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(
        description="Times a language model with and without dynreduce."
    )
    parser.add_argument(
        "model", nargs="?", default="distilbert/distilgpt2", help="a name or a folder"
    )
    parser.add_argument("--batch", type=int, default=16 if on_gpu else 2)
    parser.add_argument("--length", type=int, default=1024 if on_gpu else 128, help="in tokens")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
        model = transformers.AutoModelForCausalLM.from_pretrained(options.model)
    except (OSError, ValueError) as error:
        parser.error(f"cannot load {options.model}: {error}")
    device = "cuda" if on_gpu else "cpu"
    # Without dropout, both sides compute the same loss.
    model.to(device).eval()
    sentence = tokenizer(TEXT, return_tensors="pt").input_ids.to(device)
    ids = sentence.repeat(options.batch, options.length)[:, : options.length].contiguous()

    @torch.autocast(device, torch.bfloat16, enabled=on_gpu)  # type: ignore[untyped-decorator]
    def loss() -> Any:
        return model(ids, labels=ids).loss

    def loss_and_gradients() -> Any:
        model.zero_grad()
        value = loss()
        value.backward()
        return value

    print(f"{options.model} on {device}, {options.batch} x {options.length} tokens")
    compare("forward", torch.no_grad()(loss), options.rounds)
    compare("forward and backward", loss_and_gradients, options.rounds)
    for operator, counts in sorted(dynreduce.torch.report().items()):
        print(operator, counts)


if __name__ == "__main__":
    main()
