"""Running the app on a port."""

import ipaddress
import os
import socket
import sys
import threading
import warnings
import webbrowser

import uvicorn
from fastapi import FastAPI

from ...runtime.errors import InputError, TronoWarning


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 stands for any free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:  # TypeError: a host name that cannot be encoded
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}:{port}: {cause}; try another --port or --host") from None
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        warnings.warn("whoever can reach this machine can use the board; it has no password", TronoWarning, 2)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        return f"http://localhost:{port}/"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def open_browser(url: str) -> None:
    # Without a desktop, `webbrowser` would start a text browser in the server's own terminal.
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def make_server(app: FastAPI) -> uvicorn.Server:
    """Start it with `run([listener])`."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False))
