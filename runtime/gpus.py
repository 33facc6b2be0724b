"""GPUs by the names that CUDA_VISIBLE_DEVICES and Ray give them."""

import os

VISIBLE = "CUDA_VISIBLE_DEVICES"


def gpu_name(index: int) -> str:
    """That of this process's `cuda:index`."""
    listed = os.environ.get(VISIBLE, "").split(",")
    return listed[index].strip() if any(listed) and index < len(listed) else str(index)


def gpus_to_share(device: str) -> list[str]:
    """Those over which workers spread. There are none if `device` is no GPU, or names a single one."""
    if device.lower() not in ("cuda", "auto"):
        return []
    import torch

    return [gpu_name(index) for index in range(torch.cuda.device_count())]
