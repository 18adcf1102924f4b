"""Store what a release offered. Run it once, with that release's own Python, in its checkout:

.venv/bin/python PATH/TO/tests/compatibility/record.py COMMIT
"""

import inspect
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import surface

import npulab
from softmax_course import exercises, workspace

MODULES = [
    "npulab",
    *(f"npulab.{name}{part}" for name in ("a2", "native", "pypto") for part in ("", ".language")),
    "softmax_kernels",
    *(f"softmax_course.{name}" for name in ("accuracy", "bench", "cli", "editing", "exercises")),
    *(f"softmax_course.{name}" for name in ("plots", "samples", "show", "vendor")),
]


def without_outputs(path):
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def store_folder(archive, scratch):
    """What `start --solutions` lays out, from lessons without their outputs. Gives the texts."""
    files, folder = workspace.material(), scratch / "course"
    for name, path in files.items():
        if path.suffix == ".ipynb":
            files[name] = scratch / path.name
            files[name].write_text(without_outputs(path), encoding="utf-8")
    workspace.lay_out(files, folder, solutions=True)
    with zipfile.ZipFile(archive, "w") as stored:
        for name in [workspace.RECORD, *files]:
            content = (folder / name).read_bytes()
            stored.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)
    files["README.md"] = workspace.material_root() / "README.md"
    return {name: path.read_text("utf-8", "replace") for name, path in files.items()}


def offered_by(module):
    if hasattr(module, "__all__"):
        return sorted({*module.__all__, *vars(module).get("FROM_MAINLINE", ())})
    return [
        name
        for name, value in vars(module).items()
        if name.isupper() or getattr(value, "__module__", None) == module.__name__
    ]


def names(texts):
    """Every name, with its parameters if it is ours and can be called."""
    found, seen = {}, set()
    everything = "\n".join(texts.values())

    def is_named(attribute):
        return re.search(rf"[.`]{attribute}\b", everything)

    def add(name, value):
        callable_of_ours = surface.is_ours(value) and callable(value)
        is_enum = hasattr(value, "__members__") if inspect.isclass(value) else False
        found[name] = surface.parameters(value) if callable_of_ours and not is_enum else None

    def add_members(prefix, owner, members):
        for member in members:
            if member.startswith("_"):
                continue
            name, value = prefix + member, getattr(owner, member)
            add(name, value)
            if isinstance(value, ModuleType):
                if value.__name__.startswith("npulab") and value.__name__ not in MODULES:
                    add_members(f"{name}.", value, offered_by(value))
            elif isinstance(value, SimpleNamespace):
                add_members(f"{name}.", value, vars(value))
            elif inspect.isclass(value) and surface.is_ours(value):
                add_members(f"{name}.", value, vars(value).get("_member_names_", ()))

    def add_attributes(name, value, *, every):
        inherited = {n for base in (tuple, Exception) if isinstance(value, base) for n in dir(base)}
        for attribute in sorted(set(dir(value)) - inherited):
            if attribute.startswith("_") or not (every or is_named(attribute)):
                continue
            path, part = f"{name}.{attribute}", getattr(value, attribute)
            add(path, part)
            if type(part) in (list, tuple, dict) and part:
                path, part = f"{path}[]", surface.any_item(part)
            if is_named(attribute) and surface.is_ours(type(part)) and type(part) not in seen:
                seen.add(type(part))
                add_attributes(path, part, every=False)

    for name in MODULES:
        module = surface.find(f"{name}:")
        if module.__name__ == name:  # The native dialect's language is TileLang's own.
            add_members(f"{name}:", module, offered_by(module))
        found[f"{name}:"] = None
    for file in (name for name in texts if name.startswith("kernels/")):
        stem = Path(file).stem
        module = surface.find(name := f"softmax_kernels.{stem}:")
        # A kernel's own helpers are offered only if a lesson, a page or another file imports them.
        others = "\n".join(text for other, text in texts.items() if other != file)
        uses = rf"\b{stem}\.|\b{stem} import (?:\([\w\s,]*|[\w ,]*)\b"
        named = [m for m in offered_by(module) if re.search(rf"(?:{uses}){m}\b", others)]
        members = {
            *named,
            *vars(module).get("__all__", ()),
            *({"build", "PASS_CONFIGS"} & set(vars(module))),
        }
        add_members(name, module, sorted(members - {"T"}))
        found[name] = None
    seen |= set(map(type, surface.returned_objects().values()))
    for name, value in surface.returned_objects().items():
        add(name, value)
        add_attributes(name, value, every=True)
    return found


def error_bases():
    errors = {name: vars(npulab)[name] for name in npulab.__all__ if name != "options"}
    return {name: [base.__name__ for base in kind.__mro__[1:-2]] for name, kind in errors.items()}


def sheet_header(scratch):
    (scratch / "class/nobody").mkdir(parents=True)
    (scratch / "class/nobody" / exercises.tasks()["01_sigmoid"].file).touch()
    command = [sys.executable, "-m", "softmax_course", "grade", scratch / "class"]
    sheet = subprocess.run(command, capture_output=True, check=True).stdout
    return sheet.decode("utf-8-sig").splitlines()[0].split(",")


def one_entry_a_line(tables):
    def table(entries):
        return ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items())

    return "{\n" + ",\n".join(f' "{k}": {{\n{table(v)}\n }}' for k, v in tables.items()) + "\n}\n"


if __name__ == "__main__":
    target = Path(__file__).with_name("releases") / sys.argv[1]
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tables = {
            "names": names(store_folder(target / "course.zip", Path(scratch))),
            "error_bases": error_bases(),
            "flags": surface.flags(),
            "sheet": {"columns": sheet_header(Path(scratch))},
        }
    (target / "offered.json").write_text(one_entry_a_line(tables), encoding="utf-8")
