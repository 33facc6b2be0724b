"""What every other layer stands on: errors, files, seeds and compiled kernels."""

from .errors import AgentError, IllegalActionError, InputError, TronoError, TronoWarning

__all__ = ["AgentError", "IllegalActionError", "InputError", "TronoError", "TronoWarning"]
