"""An agent on standard input and output: UCI, and the protocol of docs/engines.md that extends it."""
