"""The choices that depend on the machine. They change speed and rounding, no more."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def default_device() -> torch.device:
    """The GPU, if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def resolve_precision(precision: str, device: torch.device) -> str:
    """The precision to train in. "auto" is the fastest that the device has natively."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        # Not `is_bf16_supported()`: a T4 (7.5) says yes, but only emulates bf16.
        major, _ = torch.cuda.get_device_capability(device)
        if major >= 8:
            return "bf16"
        return "fp16" if major == 7 else "fp32"
    cpu = torch.cpu.get_capabilities()
    # Intel's cores have avx512_bf16 too, but without AMX it is slower than float32.
    feature = "amx_bf16" if "Intel" in cpu.get("cpu_name", "") else "avx512_bf16"
    return "bf16" if cpu.get(feature) else "fp32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """A context in which matrix products have that precision."""
    dtype = DTYPES[resolve_precision(precision, device)]
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def bf16_if_native(x: Tensor) -> Tensor:
    """A float32 tensor in bf16, unless its device would have to emulate that."""
    is_native = resolve_precision("auto", x.device) == "bf16"
    return x.bfloat16() if is_native and x.dtype == torch.float32 else x


@cache
def prepare_memory() -> None:
    """Suit this process to training and searching on a CPU."""
    # In bf16 a kernel is compiled for each shape, and all of them would take gigabytes.
    for name in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
        os.environ.setdefault(name, "64")
    # Linux would take back each large tensor's pages, and clear new ones for the next
    # update: a third of its time. So ask the allocator to keep them.
    if platform.libc_ver()[0] == "glibc" and not torch.cuda.is_available():
        libc = ctypes.CDLL(None)
        libc.mallopt(-4, 0)  # M_MMAP_MAX
        libc.mallopt(-1, 2**30)  # M_TRIM_THRESHOLD, in bytes


@contextmanager
def quick_products() -> Iterator[None]:
    """For a search. On AMD's AVX-512, oneDNN is twice as fast as the default."""
    cpu = torch.cpu.get_capabilities()
    usual = F.linear

    def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        is_large = x.shape[:-1].numel() >= 64
        if is_large and x.is_cpu and x.dtype == torch.float32 and x.is_inference():
            return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return usual(x, weight, bias)

    if cpu.get("avx512_f") and "AMD" in cpu["cpu_name"]:
        F.linear = linear  # type: ignore[assignment]
    try:
        yield
    finally:
        F.linear = usual


def describe(device: torch.device, precision: str) -> str:
    """The hardware and the precision, as a record names them."""
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, {precision}"
    name = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    return f"{name} CPU, {torch.get_num_threads()}-threaded, {precision}"
