"""Which device and precision to train with, and what to call them in a record."""

import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def resolve_precision(precision: str, device: torch.device) -> str:
    if precision != "auto":  # which is the fastest that the hardware has natively
        return precision
    if device.type == "cuda":
        # Not `is_bf16_supported()`: that says yes on a T4 (7.5), which only emulates bf16.
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    cpu = torch.cpu.get_capabilities()
    # Intel's cores also have avx512_bf16, but without AMX it is slower than their float32.
    fast = "amx_bf16" if "Intel" in cpu.get("cpu_name", "") else "avx512_bf16"
    return "bf16" if cpu.get(fast) else "fp32"


def describe(device: torch.device, precision: str) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, {precision}"
    cpu, threads = torch.cpu.get_capabilities(), torch.get_num_threads()
    name = cpu.get("cpu_name") or cpu["architecture"]
    return f"{name} CPU, {threads} thread{'s' * (threads > 1)}, {precision}"
