"""Where the built files are, and how to run them."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DYNREDUCE_BUILD_DIR", ROOT / "build")).resolve()
NO_DEVICE = 77


def environment(preload=None):
    variables = {"DYNREDUCE_CACHE": str(BUILD / "test-kernels/kernels.db"), **os.environ}
    if preload:
        variables["LD_PRELOAD"] = str(BUILD / preload)
    # In a sanitized build, our library comes before the sanitizer's.
    options = variables.get("ASAN_OPTIONS", "")
    variables["ASAN_OPTIONS"] = f"{options}:verify_asan_link_order=0:protect_shadow_gap=0"
    return variables


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exports_of(library):
    lines = output_of("nm", "--dynamic", "--defined-only", BUILD / library).splitlines()
    return {line.split()[-1] for line in lines}
