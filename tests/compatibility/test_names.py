"""A program or a command line that was written for a release still means the same."""

import subprocess
import sys

import pytest
import torch

import npulab
from tests.compatibility import surface


def test_every_name_is_there_and_takes_the_same_calls(offered):
    broken = []
    for name, old in offered["names"].items():
        try:
            value = surface.find(name)
        except (ImportError, AttributeError) as error:
            broken.append(f"{name}: {error}")
            continue
        if old is not None:
            new = surface.parameters(value)
            problems = ["it has no signature"] if new is None else surface.broken_calls(old, new)
            broken += [f"{name}: {problem}" for problem in problems]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("changed", "compatible"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a=0, b=1, c=2, d=3, **more: 0, True),
        (lambda x, b=1, *, c=2: 0, False),
        (lambda a, b=2, *, c=2: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, d=0, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
    ],
)
def test_only_additions_count_as_compatible(changed, compatible):
    old = surface.parameters(lambda a, b=1, *, c=2: 0)
    assert any(surface.broken_calls(old, surface.parameters(changed))) != compatible


def test_every_error_is_caught_by_the_same_handlers(offered):
    for name, bases in offered["error_bases"].items():
        assert set(bases) <= {base.__name__ for base in getattr(npulab, name).__mro__}, name


@pytest.mark.parametrize(
    "chosen",
    [
        *({"faults": value} for value in ("raise", "warn", "tolerate")),
        *({"half_overflow": value} for value in ("inf", "saturate")),
        {"seed": 1, "progress": False},
    ],
    ids=str,
)
def test_the_options_which_no_signature_shows(chosen):
    runs = []
    kernel = surface.returned_objects()["Kernel"]
    with npulab.options(**chosen, on_run=runs.append):
        y = kernel(torch.zeros(4, 64))
    assert len(runs) == 1 and (y == 1 / 64).all()


def test_every_flag_takes_what_it_took(offered):
    today = surface.flags()
    for flag, old in offered["flags"].items():
        new = today[flag]
        if flag in ("run --warn", "run --tolerant"):
            # With neither, what a chip forgives is now a warning; what passed still passes.
            old = old | {"default": "'tolerate'"}
        assert (new["values"], new["default"]) == (old["values"], old["default"]), flag
        assert new["required"] <= old["required"], flag
        assert not new["choices"] or set() < set(old["choices"]) <= set(new["choices"]), flag
    commands = {flag.split()[0] for flag in offered["flags"]}
    added = set(today) - set(offered["flags"])
    assert not [flag for flag in added if today[flag]["required"] and flag.split()[0] in commands]


def test_the_machinery_of_run_and_doctor_answers_to_its_first_names():
    program = """
from softmax_course.health.examination import examine
from softmax_course.scripts.runner import run_script
"""
    subprocess.run([sys.executable, "-c", program], check=True)
