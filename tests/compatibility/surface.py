"""What a program can reach, described in the same way for a release and for today's code."""

import argparse
import inspect
import pkgutil
import re
from functools import cache
from importlib import import_module

import torch

OURS = ("npulab", "softmax_course", "softmax_kernels")


@cache
def returned_objects():
    """One of each kind of object that the documented calls return."""
    import npulab
    import softmax_kernels as sk
    from softmax_course import exercises, samples, show, vendor

    x = torch.zeros(4, 64)
    kernel = sk.build("safe", 4, 64, "float32")
    try:
        import_module("softmax_kernels.safe").build(2, 20_000, "float32")
    except npulab.UBOverflowError as caught:
        error = caught
    return {
        "Kernel": kernel,
        "Run": kernel.profile(x),
        "Layout": kernel.layout,
        "Timeline": kernel.profile(x).timeline,
        "Walkthrough": kernel.step_through(x),
        "KernelError": error,
        "Site": error.sites[0],
        "Profile": sk.profile(x, kernel="safe"),
        "FlashResult": sk.softmax_flash_v2(x),
        "Launcher": import_module("softmax_kernels.simt").build(4, 64, "float32"),
        "Record": vendor.record("safe"),
        "Case": vendor.record("safe").case(256, 1024, "float32"),
        "Prompt": samples.vocabulary_prompts()[0],
        "Task": exercises.tasks()["01_sigmoid"],
        "Result": exercises.check_file("01_sigmoid.py"),
        "Shown": show.code("x"),
    }


def find(name):
    """`module:a.b`, or `Run.a.b` for a returned object. `[]` takes any item of a collection."""
    if ":" in name:
        return pkgutil.resolve_name(name)
    first, *steps = name.replace("[]", ".[]").split(".")
    found = returned_objects()[first]
    for step in steps:
        found = any_item(found) if step == "[]" else getattr(found, step)
    return found


def any_item(collection):
    return next(iter(collection.values() if isinstance(collection, dict) else collection))


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith(OURS)


def parameters(value):
    """Each as `name`, `name=default`, `*name` or `**name`; `*` precedes those by keyword alone."""
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return None
    written = []
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(w.startswith("*") for w in written):
            written.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        default = re.sub(r"^<function .*|^\w*Path\(.*", "...", repr(each.default))
        written.append(stars + each.name + ("" if each.default is each.empty else f"={default}"))
    return written


def broken_calls(old, new):
    """What `new` does to calls that were written for the parameters `old`."""

    def by_position(written):
        stars = [i for i, each in enumerate(written) if each.startswith("*")]
        return written[: min(stars, default=None)]

    def accepts(was, now):
        return was in (now, now.partition("=")[0])

    before, after = by_position(old), by_position(new)
    for position, was in enumerate(before):
        if position >= len(after) or not accepts(was, after[position]):
            yield f"{was} is no longer parameter {position + 1}"
    for was in old[len(before) :]:
        if was.startswith("*"):
            kind = r"\*\*\w+" if was.startswith("**") else r"\*\w+"
            if was != "*" and not any(re.fullmatch(kind, now) for now in new):
                yield f"{was} is gone"
            elif was[:2] != "**" and was != "*" and len(after) > len(before):
                yield f"{after[-1]} takes the first of {was}"
        elif not any(accepts(was, now) for now in new):
            yield f"{was} is gone or changed"
    yield from (f"{now} is required" for now in new if now.isidentifier() and now not in old)


def flags():
    """Each command's arguments, as `grade --only`, with what they take."""
    from softmax_course.cli import COMMANDS

    found = {}
    for command in COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        import_module(f"softmax_course.commands.{command}").add_arguments(parser)
        positional = [action for action in parser._actions if not action.option_strings]
        for action in parser._actions:
            for flag in action.option_strings or [f"argument {positional.index(action) + 1}"]:
                found[f"{command} {flag}"] = {
                    "values": action.nargs,
                    "required": action.required,
                    "choices": sorted(action.choices or ()),
                    # The number of jobs depends on the machine.
                    "default": None if flag == "--jobs" else repr(action.default),
                }
    return found
