"""For intrinsics, which write other code when they are compiled for WebAssembly and its 128-bit vectors."""

import os
from typing import Any

from llvmlite import ir

VARIABLE = "TRONO_FOR_WASM"  # set only for the process that compiles a module
FOR_WASM = VARIABLE in os.environ
STAND_IN = "trono.stand_in."


def wasm_intrinsic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Calls `llvm.wasm.NAME`. numba also compiles for this processor, so that is a stand-in until then."""
    function = builder.module.globals.get(STAND_IN + name)
    if not function:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = ir.Function(builder.module, kind, STAND_IN + name)
        function.linkage = "linkonce"
        ir.IRBuilder(function.append_basic_block()).ret(result(None))
    return builder.call(function, arguments)


def slices(builder: Any, vector: Any, lanes: int) -> list[Any]:
    """A vector in parts of so many lanes."""
    kind = ir.VectorType(ir.IntType(32), lanes)
    picks = (kind(list(range(first, first + lanes))) for first in range(0, vector.type.count, lanes))
    return [builder.shuffle_vector(vector, vector, pick) for pick in picks]
