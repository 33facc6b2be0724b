"""Exporting a network as a bundle: an ONNX model, and all that another program needs to play it."""

from .writing import export

__all__ = ["export"]
