"""Trains experts that are spread over ranks, and clips by the norm of all their gradients.

    python sharded_gradient_norm.py --ranks 3                  # on this machine's CPU
    torchrun --nproc-per-node gpu sharded_gradient_norm.py     # a rank on each GPU, over NCCL

The same gradients give a norm with the same bits, however many ranks hold them.
"""

import argparse
import os
import tempfile

import torch
import torch.distributed as dist

import dynreduce

WIDTHS = (16, 48, 32, 80)
LARGEST_NORM = 1.0
LEARNING_RATE = 0.25


def expert(number: int) -> torch.nn.Module:
    """They differ in shape and in type."""
    torch.manual_seed(number)
    width = WIDTHS[number]
    layers = (torch.nn.Linear(8, width), torch.nn.Tanh(), torch.nn.Linear(width, 1))
    return torch.nn.Sequential(*layers).to(torch.bfloat16 if number % 2 else torch.float32)


def backward(model: torch.nn.Module) -> None:
    inputs = torch.linspace(-1, 1, 64 * 8).view(64, 8)
    outputs = model(inputs.to(next(model.parameters())))
    (outputs.float().cpu() - inputs.sum(1, keepdim=True)).square().mean().backward()


def train(device: str) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    # With more ranks than experts some have none, and pass an empty list.
    experts = [expert(number).to(device) for number in range(rank, len(WIDTHS), ranks)]
    parameters = [parameter for model in experts for parameter in model.parameters()]
    for step in range(3):
        for model in experts:
            model.zero_grad()
            backward(model)

        gradients = [parameter.grad for parameter in parameters]
        norm = dynreduce.distributed.reduce(gradients, "norm2", dtype="float32", reproducible=True)

        rate = LEARNING_RATE * (LARGEST_NORM / norm).clamp(max=1)
        for parameter in parameters:
            parameter.detach().sub_(rate * parameter.grad)
        if rank == 0:
            print(f"step {step}: gradient norm {norm.item():.9g}", flush=True)
    dist.destroy_process_group()


def train_on_cpu(rank: int, ranks: int, folder: str) -> None:
    torch.set_num_threads(1)
    address = f"file://{folder}/store"
    dist.init_process_group("gloo", init_method=address, rank=rank, world_size=ranks)
    train("cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--ranks", type=int, default=2, help="without torchrun (default: 2)")
    ranks = parser.parse_args().ranks
    if ranks < 1:
        parser.error(f"--ranks is {ranks}; it must be at least 1")
    if "LOCAL_RANK" not in os.environ:
        with tempfile.TemporaryDirectory() as folder:
            start = torch.multiprocessing.start_processes
            start(train_on_cpu, (ranks, folder), ranks, start_method="fork")
    elif torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl")
        train("cuda")
    else:
        dist.init_process_group("gloo")
        train("cpu")


if __name__ == "__main__":
    main()
