"""Finding the device that a user asks for, or saying why it cannot be had."""

import torch

from ..runtime.errors import InputError

OLDER_BUILD = "install the same version's build for CUDA 12.6 (cu126), which takes older drivers and cards"


def find_device(name: str | torch.device) -> torch.device:
    """The device that `name` asks for. One that is missing is an error, never a silent CPU."""
    available = torch.accelerator.current_accelerator(check_available=True)
    is_auto = str(name).lower() == "auto"
    device = (available or torch.device("cpu")) if is_auto else _named_device(name, available)
    if device.type == "cuda":
        _require_recent_card(device)
    return device


def _named_device(name: str | torch.device, available: torch.device | None) -> torch.device:
    try:
        device = torch.device(str(name).lower())
    except RuntimeError as error:
        raise InputError(f"unknown device {name!r}; try cpu, cuda, cuda:1, mps or auto") from error
    if device.type != "cpu" and (
        available is None
        or device.type != available.type
        or (device.index or 0) >= torch.accelerator.device_count()
    ):
        remedy = _cuda_remedy(available) if device.type == "cuda" else ""
        raise InputError(
            f"the device {device} is not available to this PyTorch ({torch.__version__}){remedy}"
        )
    return device


def _cuda_remedy(available: torch.device | None) -> str:
    if available and available.type == "cuda":
        return f"; it sees {torch.accelerator.device_count()} GPUs, numbered from 0"
    if not torch.version.cuda:
        return "; it was built without CUDA, so install a build that has it"
    return (
        f"; it was built for CUDA {torch.version.cuda}. CUDA 13 needs NVIDIA's driver 580 or later, which "
        f"nvidia-smi shows, so update the driver, or {OLDER_BUILD}"
    )


def _require_recent_card(device: torch.device) -> None:
    built = [int("".join(filter(str.isdigit, name))) for name in torch.cuda.get_arch_list()]
    major, minor = torch.cuda.get_device_capability(device)
    if not torch.version.hip and 10 * major + minor < min(built, default=0):
        raise InputError(
            f"{torch.cuda.get_device_name(device)} has compute capability {major}.{minor}, and this PyTorch "
            f"({torch.__version__}) needs {min(built) / 10} or more; {OLDER_BUILD}"
        )
