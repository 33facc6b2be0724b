"""The glue between a game and the compiled searches or WebAssembly."""
