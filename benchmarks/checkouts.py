"""Running another checkout of Trono, such as an earlier release."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path


def environment_for(checkout):
    """The variables with which `python -P -m trono` runs it.

    A checkout is the package, so it must be found under that name. Kernels are cached by their files' paths,
    so it always gets the same link.
    """
    checkout = checkout.resolve()
    folder = Path(tempfile.gettempdir(), f"trono-{hashlib.sha256(bytes(checkout)).hexdigest()[:12]}")
    folder.mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):
        Path(folder, "trono").symlink_to(checkout)
    return os.environ | {"PYTHONPATH": str(folder)}
