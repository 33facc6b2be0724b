"""Kernels as WebAssembly."""
