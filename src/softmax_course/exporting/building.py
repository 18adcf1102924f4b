"""Builds the kernel and runs it once on the virtual core, so that no fault is exported."""

import ast
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

import npulab
from npulab import source
from npulab.diagnostics.places import Site
from npulab.ir.program import Buffer, Var
from npulab.pypto.launcher import JitKernel, Launcher
from npulab.runtime.kernel import Kernel
from softmax_course.exporting.request import ExportError, Request
from softmax_course.exporting.subjects import Subject
from softmax_course.running import imports
from softmax_course.running.replacing import replaced
from softmax_course.running.stand_ins import device
from softmax_kernels._runtime import splitting


class Parameter(NamedTuple):
    """A tensor; or, with no shape, a number."""

    name: str
    dtype: str
    shape: tuple[int, ...] | None
    value: object = None


@dataclass(frozen=True)
class Built:
    #: The expression that makes the kernel, and the arguments in it by name.
    call: str
    arguments: dict[str, Any]
    toolchain: str
    inputs: list[Parameter]
    outputs: list[Parameter]
    #: Whether the caller makes the outputs, and passes them last.
    takes_outputs: bool
    ub_bytes: int
    ub_capacity: int
    #: The names that the file defines.
    namespace: dict[str, Any]
    #: Whether the rows need more than one launch. `call` then uses `in_launches`.
    is_split: bool = False


def build(subject: Subject, request: Request) -> Built:
    file = source.register(subject.text, subject.path.name)
    namespace: dict[str, Any] = {"__name__": "exported", "__file__": file}
    with _as_a_script(subject, file):
        source.execute(subject.text, file, namespace)
        entry = _entry(subject, request.entry, namespace)
        made, call, arguments = namespace[entry], entry, {}
        if not isinstance(made, Kernel | JitKernel | Launcher):
            arguments = _arguments(entry, subject)
            made = made(**arguments)
            call = f"{entry}({', '.join(f'{k}={v!r}' for k, v in arguments.items())})"
        is_pypto = isinstance(made, JitKernel | Launcher)
        kernel = _compiled(made, entry, subject)
        given, outputs = _parameters(kernel, subject)
        _check_all_was_used(request, subject, arguments, [*given, *outputs])
        n_rows, stem = subject.shape[0], subject.path.stem
        most = splitting.rows_a_launch(stem, n_rows) if subject.course else n_rows
        if most < n_rows:
            rows, *_ = arguments
            kernel = splitting.launched_in_parts(
                stem, n_rows, lambda count: namespace[entry](**arguments | {rows: count})
            )
            each = call.replace(f"{rows}={n_rows}", f"{rows}=count", 1)
            call = f"in_launches(lambda count: {each}, {most})"
        results = _try(kernel, given)

    takes_outputs = not outputs
    if takes_outputs:
        given, outputs = given[: -request.outputs], given[-request.outputs :]
        if not given or any(each.shape is None for each in outputs):
            raise ExportError(
                f"{entry} has no out_idx, so it must take its inputs first and then its "
                f"{request.outputs} output tensor(s). Give their number with --outputs."
            )
    else:
        outputs = [o._replace(shape=tuple(r.shape)) for o, r in zip(outputs, results, strict=True)]
    toolchain = "pypto" if is_pypto else kernel.program.chip.name
    layout = kernel.layout
    details = (given, outputs, takes_outputs, layout.ub_bytes, layout.capacity, namespace)
    return Built(call, arguments, toolchain, *details, is_split=most < n_rows)


@contextmanager
def _as_a_script(subject: Subject, file: str) -> Iterator[None]:
    """Let the file import the vendors' names and its neighbours; turn a failure into a refusal."""
    try:
        with (
            replaced(sys, argv=[str(subject.path)]),
            source.neighbours_importable(subject.path),
            npulab.options(faults="raise", on_run=None),
            device.virtual_npu(),
            imports.redirected(),
        ):
            yield
    except ExportError:
        raise
    except npulab.KernelError as error:
        n_rows, n_cols = subject.shape
        raise ExportError(
            f"{subject.label} was not exported: at {n_rows:,} x {n_cols:,} in {subject.dtype}, "
            f"the virtual core finds a fault.\n{error.report}"
        ) from None
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = "".join(f" on {Site.at(file, f.lineno or 0, f.name)}" for f in frames[-1:])
        raise ExportError(
            f"{subject.label} was not exported: it stops{where} with "
            f"{type(error).__name__}: {error}"
        ) from None


def _definitions(subject: Subject) -> dict[str, ast.FunctionDef]:
    return {n.name: n for n in ast.parse(subject.text).body if isinstance(n, ast.FunctionDef)}


def _entry(subject: Subject, chosen: str | None, namespace: dict[str, Any]) -> str:
    if (chosen or "build") in namespace:
        return chosen or "build"
    jitted = [
        name
        for name, node in _definitions(subject).items()
        if any("jit" in ast.unparse(decorator) for decorator in node.decorator_list)
    ]
    if chosen or len(jitted) != 1:
        others = f" Its jit functions are: {', '.join(jitted)}." if jitted else ""
        raise ExportError(
            f"{subject.label} has no function `{chosen or 'build'}`.{others} "
            "Name the one that makes the kernel with --entry."
        )
    return jitted[0]


def _arguments(entry: str, subject: Subject) -> dict[str, Any]:
    """The first two arguments are the rows and the columns, unless --set gives them."""
    if (node := _definitions(subject).get(entry)) is None:
        raise ExportError(f"`{entry}` is neither a kernel nor a `def` in {subject.label}.")
    names = [arg.arg for arg in node.args.args]
    required = names[: len(names) - len(node.args.defaults)]
    names += [arg.arg for arg in node.args.kwonlyargs]
    values = {name: value for name, value in subject.settings.items() if name in names}
    if "dtype" in names:
        values.setdefault("dtype", subject.dtype)
    values = dict(zip(names, subject.shape, strict=False)) | values
    if subject.exercise:
        values = dict(zip(names[3:], subject.exercise[1].cases[-1].extra, strict=False)) | values
    if missing := [name for name in required if name not in values]:
        options = " ".join(f"--set {name}=VALUE" for name in missing)
        raise ExportError(f"{entry} needs more arguments. Add {options}.")
    for name, value in values.items():
        if name.startswith("tile") and isinstance(value, int) and value < 1:
            raise ExportError(f"{name} is {value}, but a tile needs at least one element.")
    return {name: values[name] for name in names if name in values}


def _compiled(made: Any, entry: str, subject: Subject) -> Kernel:
    if isinstance(made, JitKernel):
        made = made[1]
    if isinstance(made, Launcher):  # PyPTO Pro compiles at the first launch
        names = inspect.signature(made._kernel).parameters
        example = torch.empty(subject.shape, device="meta")
        made = made._kernel.compiled(made._cores, [example] * len(names))
    if not isinstance(made, Kernel):
        raise ExportError(
            f"{entry} returns a {type(made).__name__}, not a compiled kernel. Put @tilelang.jit "
            "above it; in PyPTO Pro, return `kernel[None, cores]`."
        )
    return made


def _parameters(kernel: Kernel, subject: Subject) -> tuple[list[Parameter], list[Parameter]]:
    """What the caller passes, and what the kernel makes and returns."""

    def describe(param: Buffer | Var) -> Parameter:
        if isinstance(param, Var):
            if not isinstance(value := subject.settings.get(param.name), int | float):
                raise ExportError(f"The kernel takes a number. Add --set {param.name}=VALUE.")
            return Parameter(param.name, param.dtype, None, value)
        last = len(param.shape) - 1
        lengths = enumerate(param.shape)  # a symbolic length takes its value from --shape
        shape = tuple(n if isinstance(n, int) else subject.shape[i == last] for i, n in lengths)
        return Parameter(param.name, param.dtype, shape)

    given = [describe(param) for param in kernel.inputs]
    return given, [describe(param) for param in kernel._outputs]


def _check_all_was_used(
    request: Request, subject: Subject, arguments: dict[str, Any], parameters: list[Parameter]
) -> None:
    """An option that changes nothing must not seem to have been obeyed."""
    numbers = [each.name for each in parameters if each.shape is None]
    if unknown := [name for name in request.settings if name not in [*arguments, *numbers]]:
        raise ExportError(f"{subject.label} has no argument {unknown[0]} to set.")
    if request.dtype and all(each.dtype != request.dtype for each in parameters):
        raise ExportError(f"{subject.label} is written for {parameters[0].dtype} alone.")
    if request.shape and not arguments and all(each.shape != request.shape for each in parameters):
        raise ExportError(f"{subject.label} is written for the shape {parameters[0].shape} alone.")


def _try(kernel: Kernel, given: list[Parameter]) -> list[torch.Tensor]:
    """Some faults show only in a run, such as a row that is too wide for an instruction."""
    results = kernel(
        *(
            each.value
            if each.shape is None
            else torch.zeros(each.shape, dtype=getattr(torch, each.dtype))
            for each in given
        )
    )
    return [results] if isinstance(results, torch.Tensor) else list(results or ())
