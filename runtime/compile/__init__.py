"""The glue to the compilers: kernels, their cache, templates and WebAssembly."""
