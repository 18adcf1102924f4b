"""Puts the script together: what it is, its imports, the kernel, and the self-check."""

import ast
import sys
import textwrap

from softmax_course.exporting import building, checks, inlining, subjects
from softmax_course.exporting.building import Built
from softmax_course.exporting.checks import Check
from softmax_course.exporting.request import Request
from softmax_course.exporting.subjects import Subject
from softmax_kernels._runtime import files

_WIDTH = 100
_NEEDS = {
    "a2": "an Ascend A2 or A3, CANN, torch_npu and tilelang-ascend (the fork, not mainline)",
    "950": "an Ascend 950, CANN, torch_npu and mainline TileLang 0.1.16",
    "pypto": "an Ascend 950, CANN 9.2, torch_npu and pypto_pro",
}
_PYPTO_REVISION = (
    "Export keeps a kernel's spelling. The course's kernels are written for PyPTO Pro at revision "
    "1df85b70 of Atlas-Ascend-Fork/pypto, where an atomic is `atomic_add(tile[0, 0], value)`. "
    "Revision 045e07d3 needs `atomic_add(tile, [0, 0], value)`, and refuses more blocks than "
    "vector cores, of which some 950s have 56."
)
_IMPORTS = ["import sys", "import torch", "import torch_npu"]

_RETURNED = """\
    outputs = as_list(kernel(*inputs))"""
_PASSED = """\
    outputs = [  # filled, so that an element which is never written cannot pass
{}
    ]
    kernel(*inputs, *outputs)"""

_IN_LAUNCHES = '''\
def in_launches(build, most):
    """A launch has at most 65,535 blocks, so the kernel takes `most` rows at a time."""

    def kernel(*inputs):
        parts = zip(*(x.split(most) for x in inputs))
        results = [as_list(build(len(part[0]))(*part)) for part in parts]
        return [torch.cat(pieces) for pieces in zip(*results)]

    return kernel'''

_SELF_CHECK = '''\
def as_list(values):
    return list(values) if isinstance(values, (list, tuple)) else [values]


def run_on_npu(kernel, inputs):
    inputs = [x.npu() if torch.is_tensor(x) else x for x in inputs]
{launch}
    torch.npu.synchronize()  # a launch only queues the work
    return [y.cpu() for y in outputs]


def worst_error(y, exact, inputs):
    """The largest error as a share of the tolerance: 1 or less passes, and a stray NaN is inf."""
    if y.shape != exact.shape:
        sys.exit(f"FAILED: a result has shape {{tuple(y.shape)}}, not {{tuple(exact.shape)}}.")
    allowed = tolerance(exact, y.dtype, inputs) if y.is_floating_point() else 0.0
    agree = (y.double() == exact) | (y.isnan() & exact.isnan())
    share = ((y.double() - exact).abs() / allowed).nan_to_num(torch.inf, torch.inf)
    return share.masked_fill(agree, 0.0).max().item()


def self_check():
    torch.manual_seed(0)
    kernel = {call}
    passed = True
    for label, inputs in sample_inputs():
        wide = [x.double() if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs]
        exact = [each.double() for each in as_list(exact_results(*wide))]
        outputs = run_on_npu(kernel, inputs)
        if len(outputs) != len(exact):
            sys.exit(f"FAILED: there are {{len(outputs)}} results, not {{len(exact)}}.")
        pairs = list(zip(outputs, exact))
        # Zeros wherever the answer is finite must fail, or passing would mean nothing.
        blanks = [(e.masked_fill(e.isfinite(), 0).to(y.dtype), e) for y, e in pairs]
        if max(worst_error(y, e, wide) for y, e in blanks) <= 1:
            sys.exit(f"FAILED: on {{label}}, the check is too weak to refuse an answer of zeros.")
        worst = max(worst_error(y, e, wide) for y, e in pairs)
        print(f"{{label}}: {{'ok' if worst <= 1 else 'WRONG'}}, at {{worst:.2f}} of the tolerance")
        passed = passed and worst <= 1
    print("PASSED" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(self_check())'''


def standalone(request: Request) -> str:
    """The script's text, or an `ExportError`."""
    subject = subjects.find(request)
    with files.importable(files.read_imports(subject.text)):  # try out what will be pasted in
        built = building.build(subject, request)
    check = checks.choose(subject, built, request)
    harness = _SELF_CHECK.format(launch=_launch(built), call=built.call)
    splitter = [_IN_LAUNCHES] if built.is_split else []
    checking = "\n\n\n".join([*(part.code for part in check), *splitter, harness])
    functions = [n.name for n in ast.parse(checking).body if isinstance(n, ast.FunctionDef)]
    imports, sections = inlining.inline(subject.path, subject.text, ["exact_results", *functions])

    *blocks, (_, kernel) = sections
    about = ast.get_docstring(ast.parse(subject.text)) or ""
    about = about.partition("\n\n")[0] if subject.exercise else about
    parts = [
        f"{_docstring(subject, built, check)}\n\n{_import_lines([*_IMPORTS, *imports])}",
        *(f"{_heading(f'What the kernel uses of {name}')}\n\n{code}" for name, code in blocks),
        f"{_heading('The kernel', about)}\n\n{kernel}",
        f"{_heading('The self-check')}\n\n\n{checking}",
    ]
    return "\n\n\n".join(parts) + "\n"


def _docstring(subject: Subject, built: Built, check: Check) -> str:
    first = next(each for each in [*built.inputs, *built.outputs] if each.shape is not None)
    shape = " x ".join(f"{n:,}" for n in first.shape or ())
    paragraphs = [
        f"{subject.label} on {shape} {first.dtype}, with a self-check. NOT RUN ON HARDWARE.",
        f"Made by `softmax-course export`. On the course's virtual core it runs without a fault, "
        f"in {built.ub_bytes:,} of {built.ub_capacity:,} bytes of UB. For another shape, export "
        "it again: the vendor's compiler may not tell you that it no longer fits.",
        f"`python FILE` needs {_NEEDS[built.toolchain]}. "
        "Without a chip, use `softmax-course run FILE`.",
        *([_PYPTO_REVISION] if built.toolchain == "pypto" else []),
        f"Every element is compared with {check.reference.words}, on {check.inputs.words}. "
        f"The tolerance is {check.tolerance.words}. A wrong result gives exit status 1.",
    ]
    text = "\n\n".join(textwrap.fill(each, _WIDTH - 3) for each in paragraphs)
    return '"""{}\n"""'.format(text.replace("\\", "\\\\").replace('"', '\\"'))


def _import_lines(imports: list[str]) -> str:
    """The standard library, then torch, then the toolchain, which looks for `torch.npu`."""
    groups: list[list[str]] = [[], [], []]
    for line in dict.fromkeys(imports):
        package = line.split()[1].partition(".")[0]
        group = 0 if package == "__future__" else 1 if package in sys.stdlib_module_names else 2
        groups[group].append(line)
    groups[1].sort(key=lambda line: (line.startswith("from"), line))
    text = "\n\n".join("\n".join(group) for group in groups if group)
    return text.replace("import torch_npu\n", 'import torch_npu  # adds the device "npu"\n', 1)


def _heading(title: str, about: str = "") -> str:
    lines = [f"---- {' '.join(title.split())} ".ljust(_WIDTH - 2, "-"), *about.splitlines()]
    return "\n".join(f"# {line}".rstrip() for line in lines)


def _launch(built: Built) -> str:
    if not built.takes_outputs:
        return _RETURNED
    lines = (
        f"        torch.full({each.shape}, {'torch.nan' if 'float' in each.dtype else 123}, "
        f"dtype=torch.{each.dtype}).npu(),"
        for each in built.outputs
    )
    return _PASSED.format("\n".join(lines))
