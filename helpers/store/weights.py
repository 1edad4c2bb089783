"""Weights as bytes: in float16, or in half the room, with each matrix in 8 bits."""

import safetensors.torch
import torch
from torch import Tensor

SCALE = ":scale"


def pack(weights: dict[str, Tensor], bits: int = 16) -> bytes:
    """In 8 bits, a row is whole numbers from -127 to 127, and the scale that they count in."""
    packed = dict(weights)
    for name, matrix in weights.items():
        if bits == 8 and matrix.dim() == 2 and matrix.dtype == torch.float16:
            largest = matrix.float().abs().amax(dim=1, keepdim=True)
            packed[name + SCALE] = scale = (largest / 127).clamp(min=1e-12)
            packed[name] = (matrix / scale).round().to(torch.int8)
    return safetensors.torch.save(packed)


def unpack(data: bytes) -> dict[str, Tensor]:
    packed = safetensors.torch.load(data)
    return {
        name: (tensor * packed[name + SCALE]).half() if name + SCALE in packed else tensor
        for name, tensor in packed.items()
        if not name.endswith(SCALE)
    }
