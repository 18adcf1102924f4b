"""An operator project as a function: its tiling runs first, and then its kernel."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from npulab.ascendc.compiler import SYSTEM_WORKSPACE
from npulab.ascendc.host import (
    DTYPE_NAMES,
    DTYPE_NUMBERS,
    DYNAMIC,
    OPTIONAL,
    Described,
    Host,
    Parameter,
    Tiling,
)
from npulab.ascendc.library import Launcher, Library
from npulab.ascendc.project import Project
from npulab.diagnostics.errors import KernelArgumentError, KernelSourceError, UnsupportedError
from npulab.ir.dtypes import Array
from npulab.runtime.run import Run

_C_TYPES = {"float16": "half", "float32": "float", "float64": "double", "bool": "bool"}
_ATTRIBUTE_TYPES = {"Int": np.int64, "Float": np.float32, "Bool": np.bool_}
_MAX_WORKSPACE = 2**32
_Tensors = Sequence[torch.Tensor | None]


class Operator:
    """Call it with the inputs in the OpDef's order, and the attributes by keyword.

    `out` is a tensor, or one for each output. Without it, InferShape gives their shapes.
    """

    def __init__(self, project: Project) -> None:
        self._project, self._host = project, Host(project.name, project.host)
        host, definition = self._host, project.definition
        for each in (*host.inputs, *host.outputs):
            if each.option == DYNAMIC:
                raise UnsupportedError.of("dynamic-parameter", each.site, name=each.name)
        names = [each.name for each in (*host.inputs, *host.outputs)] + ["workspace", "tiling"]
        if len(definition.parameters) != len(names):
            raise KernelSourceError.of("kernel-parameters", definition.site, names=", ".join(names))

    def __call__(self, /, *inputs: Any, out: Any = None, **attributes: Any) -> Any:
        return self._run(inputs, out, attributes, record=False).output

    def profile(self, /, *inputs: Any, out: Any = None, **attributes: Any) -> Run:
        """Run it, and keep the record of what the cores did."""
        return self._run(inputs, out, attributes, record=True)

    def tiling(self, /, *inputs: Any, out: Any = None, **attributes: Any) -> Tiling:
        """Run the tiling function alone."""
        return self._prepare(inputs, out, attributes)[2]

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(p.name for p in each) for each in (self._host.inputs, self._host.outputs)
        )
        return f"<Ascend C operator {self._project.name}({inputs}) -> {outputs}>"

    def _run(
        self, given: Sequence[Any], out: Any, attributes: Mapping[str, Any], record: bool
    ) -> Run:
        inputs, outputs, tiling = self._prepare(given, out, attributes)
        own = tiling.workspace_bytes
        own -= SYSTEM_WORKSPACE if own >= SYSTEM_WORKSPACE else 0
        if own > _MAX_WORKSPACE:
            raise KernelSourceError.of("workspace-too-large", size=own, most=_MAX_WORKSPACE)
        workspace = torch.empty(own, dtype=torch.uint8)
        data = torch.tensor(list(tiling.data), dtype=torch.uint8)
        positions = enumerate(self._host.outputs, len(inputs))
        made = tuple(n for n, each in positions if "StartsAtZero" not in each.settings)
        unwritten = (*(made if out is None else ()), len(inputs) + len(outputs))
        library = self._library([*inputs, *outputs], tiling)
        launcher = Launcher(
            getattr(library, self._project.definition.name), tiling.blocks, made, unwritten
        )
        run = launcher.run([*inputs, *outputs, workspace, data], record)
        return replace(run, output=outputs[0] if len(outputs) == 1 else list(outputs))

    def _prepare(
        self, given: Sequence[Any], out: Any, attributes: Mapping[str, Any]
    ) -> tuple[_Tensors, _Tensors, Tiling]:
        host = self._host
        inputs = self._tensors(host.inputs, given)
        inputs = [None if each is None else each.detach().contiguous() for each in inputs]
        described = list(map(_described, host.inputs, inputs))
        values = self._attributes(attributes)
        if out is None:
            outputs = self._new_outputs(described, values)
        else:
            outputs = self._tensors(host.outputs, out if isinstance(out, list | tuple) else [out])
        results = list(map(_described, host.outputs, outputs))
        self._columns([*described, *results])
        for parameter, tensor in zip(host.outputs, outputs, strict=True):
            if tensor is not None and "StartsAtZero" in parameter.settings:
                tensor.detach().zero_()
        return inputs, outputs, host.tile(described, results, values)

    def _tensors(self, parameters: list[Parameter], given: Sequence[Any]) -> _Tensors:
        tensors = [*given, *[None] * (len(parameters) - len(given))]
        pairs = list(zip(parameters, tensors, strict=False))
        if len(given) > len(parameters) or any(
            t is None and p.option != OPTIONAL for p, t in pairs
        ):
            names = ", ".join(each.name for each in parameters)
            raise KernelArgumentError.of("operator-tensors", name=self._project.name, names=names)
        for parameter, tensor in pairs:
            if tensor is not None and not isinstance(tensor, torch.Tensor):
                fields = {"name": parameter.name, "kind": type(tensor).__name__}
                raise KernelArgumentError.of("argument-not-a-tensor", parameter.site, **fields)
        return tensors

    def _columns(self, tensors: Sequence[Described]) -> list[int]:
        """Which of the OpDef's combinations of types these tensors fit."""
        parameters = [*self._host.inputs, *self._host.outputs]
        columns = list(range(max([1, *(len(each.dtypes) for each in parameters)])))
        for parameter, (dtype, *_) in zip(parameters, tensors, strict=False):
            if dtype is None or not parameter.dtypes:
                continue
            options = {n: _options(parameter, n) for n in columns}
            if not (columns := [n for n in columns if dtype in options[n]]):
                known = ", ".join(dict.fromkeys(t for each in options.values() for t in each))
                fields = {"name": parameter.name, "dtype": dtype, "known": known}
                raise KernelArgumentError.of("operator-dtype", parameter.site, **fields)
        return columns

    def _new_outputs(self, inputs: list[Described], attributes: list[Array]) -> _Tensors:
        """What the host's functions leave open is as the OpDef has it, or like the first input."""
        host, columns, outputs = self._host, self._columns(inputs), []
        dtypes = {each.name: tensor.dtype for each, tensor in zip(host.inputs, inputs, strict=True)}
        first = inputs[0] if inputs else Described("float32")
        for parameter, inferred in zip(host.outputs, host.infer(inputs, attributes), strict=True):
            options = [dtype for n in columns for dtype in _options(parameter, n)]
            wishes = [inferred.dtype, dtypes.get(parameter.follows), first.dtype, *options]
            dtype = next(each for each in wishes if each and (each in options or not options))
            shape = inferred.shape or first.shape
            if min(shape, default=0) < 0:
                raise KernelArgumentError.of(
                    "output-shape-unknown", parameter.site, name=parameter.name
                )
            outputs.append(torch.empty(shape, dtype=getattr(torch, dtype)))
        return outputs

    def _attributes(self, given: Mapping[str, Any]) -> list[Array]:
        names = [each.name for each in self._host.attributes]
        for name in given:
            if name not in names:
                known = ", ".join(["out", *names])
                raise KernelArgumentError.of("no-such-attribute", name=name, known=known)
        return [_attribute(each, given.get(each.name)) for each in self._host.attributes]

    def _library(self, tensors: _Tensors, tiling: Tiling) -> Library:
        """The kernel, compiled with the names that the vendor's build defines for it."""
        host, project = self._host, self._project
        lines = ['#include "kernel_operator.h"', f"#define TILING_KEY_VAR {tiling.key}ull"]
        lines += [f"#define {_ge_name(name)} {number}" for number, name in DTYPE_NAMES.items()]
        for parameter, tensor in zip((*host.inputs, *host.outputs), tensors, strict=True):
            dtype = _described(parameter, tensor).dtype or [*parameter.dtypes, "float32"][0]
            lines += [f"#define DTYPE_{parameter.name.upper()} {_c_type(dtype)}"]
            lines += [f"#define ORIG_DTYPE_{parameter.name.upper()} {DTYPE_NUMBERS[dtype]}"]
        code = "".join(file.code for file in project.kernel.files.values())
        own = re.search(r"REGISTER_TILING_DEFAULT\s*\(([^)]+)", code)
        lines += [f"#define NPULAB_TILING_CLASS {own[1] if own else host.class_for(tiling.key)}"]
        for name, fields in host.classes.items():
            members = (f"{f.type} {f.name}{f'[{f.length}]' if f.length else ''};" for f in fields)
            if not re.search(rf"\b(struct|class)\s+{name}\b", code):
                lines += [f"struct {name} {{ {' '.join(members)} }};"]
        return Library(project.kernel, "\n".join(lines), self._instance(tiling))

    def _instance(self, tiling: Tiling) -> str:
        """A kernel that is a template gets the arguments that the tiling key stands for."""
        definition = self._project.definition
        if not definition.is_template:
            return ""
        if len(definition.template) != len(tiling.template_arguments):
            raise KernelSourceError.of(
                "template-key", definition.site, count=len(definition.template)
            )
        arguments = (
            _c_type(DTYPE_NAMES.get(value, "?"))
            if re.match(r"(typename|class)\b", each)
            else str(value)
            for each, value in zip(definition.template, tiling.template_arguments, strict=True)
        )
        return f'NPULAB_ENTRY("{definition.name}", ({definition.name}<{", ".join(arguments)}>))'


def _described(parameter: Parameter, tensor: torch.Tensor | None) -> Described:
    if tensor is None:
        return Described(None)
    known = "ValueDepend" in parameter.settings
    values = tensor.reshape(-1).view(torch.uint8).numpy() if known else None
    return Described(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), values)


def _options(parameter: Parameter, column: int) -> list[str]:
    return parameter.dtypes if "AnyColumn" in parameter.settings else parameter.dtypes[column:][:1]


def _attribute(parameter: Parameter, value: Any) -> Array:
    kind, is_list = parameter.kind.removeprefix("List"), parameter.kind.startswith("List")
    fields = {"name": parameter.name, "kind": parameter.kind}
    if value is None:
        if parameter.option != OPTIONAL and not parameter.default:
            raise KernelArgumentError.of("attribute-missing", parameter.site, **fields)
        value = (
            parameter.default if is_list else [*parameter.default, "" if kind == "String" else 0][0]
        )
    if kind == "String" and isinstance(value, str):
        return np.array(value.encode() + b"\0", f"S{len(value.encode()) + 1}")
    given = np.asarray(value)
    allowed = "biuf" if kind == "Float" or not given.size else "biu"
    if kind not in _ATTRIBUTE_TYPES or given.ndim != is_list or given.dtype.kind not in allowed:
        raise KernelArgumentError.of("attribute-type", parameter.site, value=value, **fields)
    return given.astype(_ATTRIBUTE_TYPES[kind])


def _c_type(dtype: str) -> str:
    return _C_TYPES.get(dtype, f"{dtype}_t")


def _ge_name(dtype: str) -> str:
    return "DT_" + {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}.get(
        dtype, dtype.upper()
    )
