"""Compiles kernels for wasm32. numba makes their LLVM code, llvmlite an object of it, and `wasm-ld` links."""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numba
from llvmlite import binding, ir
from numba import types

from ...errors import TronoError
from .entries import Entries, Entry, Pointer, Scratch
from .target import STAND_IN, VARIABLE

TRIPLE = "wasm32-unknown-unknown"
FEATURES = "+simd128,+bulk-memory,+sign-ext,+nontrapping-fptoint"
STACK_BYTES = 1 << 17
IMPORTS = ("exp", "expf", "log", "logf")  # from the host's `env`, for a module that uses them

# Code that numba has optimised holds this processor's sizes of pointers, and cached code has no IR.
_SETTINGS = {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_DISABLE_JIT": "0", VARIABLE: "1"}
_ERROR_PATHS = re.compile("NRT_|numba_|_?Py")
_SCALARS = {int: types.int64, bool: types.boolean, float: types.float64}
_I32 = ir.IntType(32)


def compile_module(entries_of: Callable[[Any], Entries], subject: Any, linker: str) -> bytes:
    """The module for `entries_of(subject)`, which a fresh process calls."""
    with tempfile.TemporaryDirectory() as folder:
        code, module, imports = (Path(folder, name) for name in ("code.o", "module.wasm", "imports"))
        imports.write_text("\n".join(IMPORTS))
        search_path = os.pathsep.join(filter(None, sys.path))
        scope = os.environ | _SETTINGS | {"TRONO_CACHE_DIR": folder, "PYTHONPATH": search_path}
        job = cloudpickle.dumps((entries_of, subject))
        _run([sys.executable, "-P", "-Wignore", "-m", __name__, code], input=job, env=scope)
        options = ["--no-entry", "--export-dynamic", "--export=__heap_base", "--strip-all", "--stack-first"]
        options += ["-z", f"stack-size={STACK_BYTES}", f"--allow-undefined-file={imports}"]
        _run([linker, *options, code, "-o", module])
        return module.read_bytes()


def _run(command: list[Any], **options: Any) -> None:
    done = subprocess.run(command, capture_output=True, **options)
    if done.returncode:
        cause = "\n".join(done.stderr.decode(errors="replace").strip().splitlines()[-12:])
        raise TronoError(f"cannot compile the kernels to WebAssembly:\n{cause}")


def _object_code(entries: Entries) -> bytes:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(
        "mvp", FEATURES, opt=3, reloc="static", codemodel="default"
    )
    module = binding.parse_assembly("")
    module.triple = TRIPLE
    module.data_layout = str(machine.target_data)
    for name, entry in entries.items():
        for text in _wrapped(name, entry):
            part = binding.parse_assembly(text)
            part.triple = module.triple
            part.data_layout = module.data_layout
            module.link_in(part)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in entries:
            value.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.loop_unrolling = True, False  # unrolling triples the size
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    left = [f.name for f in module.functions if f.is_declaration and _ERROR_PATHS.match(f.name)]
    if left:
        sys.exit(f"a kernel prints, or raises an error with a value in it, which takes numba's {left[0]}")
    if any(value.is_declaration for value in module.global_variables):
        sys.exit("a kernel uses a global array that is over a megabyte, or not contiguous")
    return machine.emit_object(module)


def _wrapped(name: str, entry: Entry) -> tuple[str, str]:
    """The IR of a kernel with all that it calls, and that of the exported function around it."""
    kernel: Any = entry.kernel
    kinds = tuple(map(_numba_type, entry.parameters))
    kernel.compile(kinds)
    compiled = kernel.overloads[kinds]
    context = compiled.target_context
    result = compiled.signature.return_type

    flat = [one for each in entry.parameters for one in (each if isinstance(each, tuple) else [each])]
    extents = list(dict.fromkeys(n for one in flat for n in getattr(one, "shape", ()) if isinstance(n, str)))
    given = [ir.DoubleType() if one is float else _I32 for one in flat if not isinstance(one, Scratch)]
    kind = ir.FunctionType(ir.VoidType() if result == types.none else _I32, given + [_I32] * len(extents))
    function = ir.Function(module := ir.Module(), kind, name)
    builder = ir.IRBuilder(function.append_basic_block())
    arguments = iter(function.args)
    sizes = dict(zip(extents, function.args[len(given) :], strict=True))

    def value_of(parameter: Any) -> Any:
        if isinstance(parameter, tuple):
            return context.make_tuple(builder, _numba_type(parameter), list(map(value_of, parameter)))
        if isinstance(parameter, Pointer):
            address = _reserve(module, parameter) if isinstance(parameter, Scratch) else next(arguments)
            return _array(context, builder, parameter, address, sizes)
        if parameter is bool:
            return builder.icmp_unsigned("!=", next(arguments), _I32(0))
        return next(arguments) if parameter is float else builder.sext(next(arguments), ir.IntType(64))

    callee = context.declare_function(module, compiled.fndesc)
    values = list(map(value_of, entry.parameters))
    status, value = context.call_conv.call_function(builder, callee, result, kinds, values)
    with builder.if_then(status.is_error, likely=False):
        builder.call(module.declare_intrinsic("llvm.trap", fnty=ir.FunctionType(ir.VoidType(), [])), [])
    if result == types.none:
        builder.ret_void()
    else:
        builder.ret(context.cast(builder, value, result, types.int32))
    return _retargeted(compiled.library.get_llvm_str()), str(module)


def _retargeted(code: str) -> str:
    # As a weak symbol, a kernel that several entries call is kept once.
    code = re.sub("(?m)^define (?!linkonce|internal)", "define weak_odr ", code)
    # An address in this process means nothing there. Left undefined, any that is used will show.
    code = re.sub(r"(?m)^(@numba\.dynamic\.globals\S+) = .*", r"\1 = external global ptr", code)
    stand_in = re.escape(f"@{STAND_IN}")
    code = re.sub(rf"(?ms)^define linkonce ([^\n]*{stand_in}[^\n]*\))[^\n]*$.*?^}}", r"declare \1", code)
    return re.sub(stand_in, "@llvm.wasm.", code)


def _numba_type(parameter: Any) -> Any:
    if isinstance(parameter, tuple):
        return types.BaseTuple.from_types(list(map(_numba_type, parameter)))
    if isinstance(parameter, Pointer):
        return types.Array(numba.from_dtype(parameter.dtype), len(parameter.shape), "C")
    return _SCALARS[parameter]


def _reserve(module: ir.Module, scratch: Scratch) -> Any:
    kind = ir.ArrayType(ir.IntType(8), scratch.dtype.itemsize)
    for extent in scratch.shape:
        kind = ir.ArrayType(kind, extent)
    room = ir.GlobalVariable(module, kind, module.get_unique_name("scratch"))
    room.linkage = "internal"
    room.initializer = kind(None)
    room.align = 16
    return room.ptrtoint(_I32)


def _array(context: Any, builder: Any, pointer: Pointer, address: Any, sizes: dict[str, Any]) -> Any:
    index = context.get_value_type(types.intp)
    shape = [builder.zext(sizes[n], index) if isinstance(n, str) else index(n) for n in pointer.shape]
    strides = [index(pointer.dtype.itemsize)]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    array = context.make_array(_numba_type(pointer))(context, builder)
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


if __name__ == "__main__":
    entries_of, subject = pickle.load(sys.stdin.buffer)
    Path(sys.argv[1]).write_bytes(_object_code(entries_of(subject)))
