"""Real processes that form torch.distributed groups, and run what a test sends them."""

import contextlib
import datetime
import multiprocessing
import os
import warnings
from unittest import mock

import ml_dtypes  # noqa: F401 (NumPy must know its types' names)
import numpy as np
import torch
import torch.distributed as dist
from libraries import library_named

import dynreduce

NUMPYS = (np.ndarray, np.generic)
PATIENCE = datetime.timedelta(seconds=120)
COLLECTIVES = ("all_gather_single", "all_gather_into_tensor", "all_to_all_single", "broadcast")


class World:
    """`groups` maps a name to a back end and its ranks. The name None is the default group."""

    def __init__(self, size, groups, folder):
        self.members = {None: range(size)} | {name: ranks for name, (_, ranks) in groups.items()}
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch", "pytest", "dynreduce._sharded.call"])
        self.pipes, self.processes = [], []
        for rank in range(size):
            ours, theirs = context.Pipe()
            arguments = (theirs, rank, size, groups, folder)
            self.pipes.append(ours)
            self.processes.append(context.Process(target=serve, args=arguments, daemon=True))
            self.processes[-1].start()
            theirs.close()

    def close(self):
        for process in self.processes:
            process.kill()
            process.join()

    def run(self, group, function, keywords):
        """What the function returns or raises on each member, given that member's keywords."""
        pipes = [self.pipes[rank] for rank in self.members[group]]
        for pipe, its_keywords in zip(pipes, keywords, strict=True):
            pipe.send((group, function, its_keywords))
        if not all(pipe.poll(PATIENCE.total_seconds() / 2) for pipe in pipes):
            self.close()
            raise TimeoutError("a rank hangs")
        return [pipe.recv() for pipe in pipes]

    def attempt(self, group, pieces, op, axis=None, changes=None, function=None, **options):
        """`changes` maps a rank to arguments that differ from the others'."""
        keywords = [
            {"x": piece, "op": op, "axis": axis} | options | (changes or {}).get(rank, {})
            for rank, piece in enumerate(pieces)
        ]
        return self.run(group, function or reduce, keywords)

    def reduce(self, group, pieces, op, axis=None, **options):
        """The result, whose bits must be the same on all ranks."""
        # One rank goes first, or all would compile the same kernels at the same time.
        for piece in pieces if 1 in self.members and "changes" not in options else ():
            self.attempt(1, [piece], op, axis, **options)
        results = self.attempt(group, pieces, op, axis, **options)
        for result in results:
            if isinstance(result, BaseException):
                raise result
            assert bits_of(result) == bits_of(results[0])
        return results[0]


def serve(pipe, rank, size, groups, folder):
    os.environ["DYNREDUCE_THREADS"] = "1"
    torch.set_num_threads(1)
    warnings.simplefilter("error", FutureWarning)
    address = f"file://{folder}/store"
    dist.init_process_group("gloo", address, PATIENCE, size, rank)
    made = {
        name: dist.new_group(list(ranks), PATIENCE, backend)
        for name, (backend, ranks) in groups.items()
    }
    with contextlib.suppress(EOFError):
        while True:
            group, function, keywords = pipe.recv()
            try:
                result = function(group=made.get(group), **keywords)
            except Exception as error:
                result = error
            pipe.send(result)


def mapped(function, tree, kind):
    if isinstance(tree, (tuple, list)):
        return type(tree)(mapped(function, each, kind) for each in tree)
    return function(tree) if isinstance(tree, kind) else tree


def bits_of(result):
    return mapped(lambda array: (array.dtype, array.shape, array.tobytes()), result, NUMPYS)


def reduce(x, library="torch-cpu", out=None, **keywords):
    """Takes and gives NumPy's arrays, and makes the call with those of the library."""
    library = library_named(library)
    x, out = mapped(library.put, (x, out), np.ndarray)
    for name in {"where", "weights"} & keywords.keys():
        keywords[name] = library.put(keywords[name])
    result = dynreduce.distributed.reduce(x, out=out, **keywords)
    arrays = (np.ndarray, np.generic, torch.Tensor)
    if out is not None:
        assert mapped(id, result, arrays) == mapped(id, out, arrays)

    def fetched(array):
        assert library.place_of(array) == library.place_of(library.put(np.zeros(1)))
        return library.get(array)

    return mapped(fetched, result, arrays)


def traffic_of(**keywords):
    """For each collective of the call: its name, the bytes that it is handed, and their device."""
    traffic = []

    def counting(name, collective):
        def counted(*arguments, **options):
            sent = arguments[0 if name == "broadcast" else 1]
            traffic.append((name.removesuffix("_single"), sent.nbytes, sent.device.type))
            return collective(*arguments, **options)

        return counted

    def operations():
        group = keywords["group"]
        return group._get_sequence_number_for_group() if dist.get_backend(group) == "gloo" else None

    with contextlib.ExitStack() as stack:
        for name in filter(vars(dist).__contains__, COLLECTIVES):
            counted = counting(name.replace("_into_tensor", ""), getattr(dist, name))
            stack.enter_context(mock.patch.object(dist, name, counted))
        before = operations()
        reduce(**keywords)
    # So no other collective has slipped past.
    assert before is None or operations() - before == len(traffic)
    return traffic


def split(whole, lengths, axis=0):
    assert sum(lengths) == whole.shape[axis]
    return np.split(whole, np.cumsum(lengths)[:-1], axis)
