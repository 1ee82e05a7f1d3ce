"""Times steps of whole PyTorch models by the clock, with and without dynreduce.torch.

The weights are random. Both sides take turns in one process, so that they meet the same noise.
It needs torchvision and transformers.
"""

import argparse
import collections
import contextlib
import gc
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torchvision
import transformers

import dynreduce.torch

LOSS_STEPS = 20
Step = Callable[[], Any]


class Workload(NamedTuple):
    model: Any
    # Gives the model's loss on one batch, which stays the same.
    loss: Step


def language(model: Any, batch: int, length: int) -> Workload:
    ids = torch.randint(30000, (batch, length))
    return Workload(model, lambda: model(ids, labels=ids).loss)


def vision(model: Any, batch: int, channels_last: bool = False) -> Workload:
    images, labels = torch.randn(batch, 3, 224, 224), torch.randint(1000, (batch,))
    if channels_last:
        model.to(memory_format=torch.channels_last)
        images = images.contiguous(memory_format=torch.channels_last)
    return Workload(model, lambda: torch.nn.functional.cross_entropy(model(images), labels))


def qwen3() -> Any:
    sizes = {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28}
    heads = {"num_attention_heads": 16, "num_key_value_heads": 8}
    return transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**sizes, **heads))


def workloads(on_gpu: bool) -> dict[str, Callable[[], Workload]]:
    def tokens(batch: int, length: int) -> tuple[int, int]:
        return (batch, length) if on_gpu else (1, 128)

    images, models = 128 if on_gpu else 4, torchvision.models
    return {
        "gpt2": lambda: language(
            transformers.GPT2LMHeadModel(transformers.GPT2Config()), *tokens(16, 1024)
        ),
        "qwen3": lambda: language(qwen3(), *tokens(4, 1024)),
        "bert": lambda: language(
            transformers.BertForMaskedLM(transformers.BertConfig()), *tokens(32, 512)
        ),
        "resnet50": lambda: vision(models.resnet50(), images),
        "resnet50-nhwc": lambda: vision(models.resnet50(), images, channels_last=True),
        "convnext": lambda: vision(models.convnext_tiny(), images, channels_last=True),
        "swin": lambda: vision(models.swin_t(), images),
    }


def step_of(workload: Workload, device: str, inference: bool) -> Step:
    """A GPU computes in bfloat16 by autocast, and the CPU in float32."""
    model = workload.model.train(not inference)
    autocast = torch.autocast(device, torch.bfloat16, enabled=device == "cuda")
    if inference:
        forward: Step = torch.inference_mode()(autocast(workload.loss))
        return forward
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)

    def step() -> Any:
        loss = autocast(workload.loss)()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    return step


def side(ours: bool) -> contextlib.AbstractContextManager[None]:
    return dynreduce.torch.enabled() if ours else contextlib.nullcontext()


def milliseconds(step: Step, steps: int, rounds: int) -> tuple[float, float]:
    """The median step without and with dynreduce. Reading a loss waits for the device."""
    times: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(rounds):
        for ours, its_times in times.items():
            with side(ours):
                step().item()
                start = time.perf_counter()
                [step() for _ in range(steps)][-1].item()
                its_times.append((time.perf_counter() - start) / steps * 1e3)
    return statistics.median(times[False]), statistics.median(times[True])


def loss_differences(workload: Workload, device: str) -> str:
    """Training magnifies any rounding. The yardstick is a run of PyTorch's own, from weights that
    differ in their last bit."""
    start = {name: value.clone() for name, value in workload.model.state_dict().items()}
    runs = []
    for ours, nudged in ((False, False), (True, False), (False, True)):
        workload.model.load_state_dict(start)
        for weight in workload.model.parameters() if nudged else ():
            weight.data.copy_(weight.data.nextafter(2 * weight.data))
        torch.manual_seed(1)
        step = step_of(workload, device, inference=False)
        with side(ours):
            runs.append(torch.stack([step() for _ in range(LOSS_STEPS)]))
    ours, again = (((run - runs[0]).abs().max() / runs[0][0]).item() for run in runs[1:])
    return (
        f"from {runs[0][0]:.4f} to {runs[0][-1]:.4f}, and with dynreduce from {runs[1][0]:.4f} to "
        f"{runs[1][-1]:.4f}. The largest difference is {ours:.2%} of the first loss; with "
        f"PyTorch alone and the weights' last bit changed, it is {again:.2%}"
    )


def gpu_microseconds(profile: Any) -> collections.Counter[int]:
    """By the id of the operator that launched. A kernel that starts early waits for the one before
    it, and that time must not count twice."""
    kernels = [
        event
        for event in profile.profiler.kineto_results.events()
        if event.device_type() == torch.autograd.DeviceType.CUDA and not event.is_user_annotation()
    ]
    times: collections.Counter[int] = collections.Counter()
    busy_until = 0
    for kernel in sorted(kernels, key=lambda kernel: kernel.end_ns()):
        start, busy_until = max(kernel.start_ns(), busy_until), kernel.end_ns()
        times[kernel.linked_correlation_id()] += (busy_until - start) / 1e3
    return times


def operator_times(step: Step, on_gpu: bool, ours: bool) -> dict[str, list[tuple[float, float]]]:
    """The host's and the GPU's µs for each call that we take over, by operator and first shape."""
    kinds = torch.profiler.ProfilerActivity
    activities = [kinds.CPU, kinds.CUDA] if on_gpu else [kinds.CPU]
    with side(ours), torch.profiler.profile(activities=activities, record_shapes=True) as profile:
        step().item()
    names = {name.partition(".")[0] for name in dynreduce.torch.report()}
    on_device, times = gpu_microseconds(profile), collections.defaultdict(list)

    def launched_by(event: Any) -> float:
        own = on_device[event.id] if event.name.startswith("aten::") else 0
        return own + sum(map(launched_by, event.cpu_children))

    for event in profile.events():
        outer = event.cpu_parent
        while outer is not None and outer.name not in names:
            outer = outer.cpu_parent
        if event.name in names and outer is None:
            label = f"{event.name.removeprefix('aten::')} {event.input_shapes[0]}"
            times[label].append((event.cpu_time_total, launched_by(event)))
    return times


def print_operators(step: Step, on_gpu: bool) -> None:
    theirs, ours = (operator_times(step, on_gpu, each) for each in (False, True))
    for label in sorted(theirs.keys() & ours.keys()):
        (host, gpu), (our_host, our_gpu) = (
            map(statistics.median, zip(*times[label], strict=True)) for times in (theirs, ours)
        )
        line = f"  {label}, {len(theirs[label])} calls: host {host:.1f} -> {our_host:.1f} µs"
        print(f"{line}, GPU {gpu:.1f} -> {our_gpu:.1f} µs" if on_gpu else line)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = list(workloads(on_gpu=False))
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=("cuda", "cpu"), default=default)
    parser.add_argument(
        "--modes", nargs="+", choices=("training", "inference"), default=["training"]
    )
    parser.add_argument("--steps", type=int, default=5, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--losses", action="store_true", help=f"compare {LOSS_STEPS} steps' losses")
    parser.add_argument("--operators", action="store_true", help="print each operator's time")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    on_gpu = options.device == "cuda"
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if on_gpu else 'the CPU'}")
    gains = collections.defaultdict(list)
    for name in options.models:
        torch.manual_seed(0)
        with torch.device(options.device):
            workload = workloads(on_gpu)[name]()
        if options.losses:
            print(f"{name} losses: {loss_differences(workload, options.device)}")
        for mode in options.modes:
            step = step_of(workload, options.device, mode == "inference")
            dynreduce.torch.report(reset=True)
            theirs, ours = milliseconds(step, options.steps, options.rounds)
            gains[mode].append(theirs / ours)
            print(
                f"{name} {mode}: {theirs:.1f} ms -> {ours:.1f} ms, {theirs / ours:.3f}x", flush=True
            )
            for operator, counts in dynreduce.torch.report().items():
                if counts["declined"]:
                    print(f"  {operator} declined {counts['declined']}")
            if options.operators:
                print_operators(step, on_gpu)
        del workload, step
        gc.collect()
        torch.cuda.empty_cache()
    for mode, ratios in gains.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{mode}: geometric mean {mean:.3f}x, least {min(ratios):.3f}x")


if __name__ == "__main__":
    main()
