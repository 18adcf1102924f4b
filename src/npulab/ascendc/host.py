"""An operator's host code, run for what its OpDef declares and what its functions work out."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from npulab.ascendc import compiler
from npulab.ascendc.child import Child
from npulab.ascendc.crashes import host_crash, learners_line
from npulab.ascendc.records import Call, Reader, split
from npulab.ascendc.rewriting import Sources
from npulab.diagnostics.errors import EndlessLoopError, KernelArgumentError, KernelSourceError
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array

#: By the numbers of ge::DataType.
DTYPE_NAMES = {
    **{0: "float32", 1: "float16", 2: "int8", 3: "int32", 4: "uint8", 6: "int16", 7: "uint16"},
    **{8: "uint32", 9: "int64", 10: "uint64", 11: "float64", 12: "bool", 27: "bfloat16"},
}
DTYPE_NUMBERS = {name: number for number, name in DTYPE_NAMES.items()}
_UNDEFINED = 28
#: The numbers of ops::Option.
OPTIONAL, REQUIRED, DYNAMIC = 1, 2, 3


@dataclass
class Parameter:
    """An input, an output or an attribute, as the OpDef declares it."""

    name: str
    site: Site
    option: int = REQUIRED
    #: One for each combination of types that the operator takes.
    dtypes: list[str] = field(default_factory=list)
    #: Of an attribute: "Int", "ListFloat" and the like, and its default's values.
    kind: str = ""
    default: list[Any] = field(default_factory=list)
    #: The name of the parameter whose type it shares.
    follows: str = ""
    #: Such as "ValueDepend".
    settings: set[str] = field(default_factory=set)


class Field(NamedTuple):
    """Of a class from BEGIN_TILING_DATA_DEF. `dtype` is empty for a struct."""

    name: str
    type: str
    dtype: str
    length: int
    itemsize: int


class Described(NamedTuple):
    """A tensor as the host sees it."""

    dtype: str | None
    shape: tuple[int, ...] = ()
    values: Array | None = None


@dataclass(frozen=True)
class Tiling:
    """What the tiling function decided."""

    blocks: int
    key: int
    workspace_bytes: int
    data: bytes = field(repr=False)
    #: The data by name, if its class comes from BEGIN_TILING_DATA_DEF.
    fields: dict[str, Any]
    template_arguments: tuple[int, ...] = field(repr=False)


class Host:
    def __init__(self, name: str, sources: Sources) -> None:
        self._name, self._sources = name, sources
        self._program = compiler.build(sources, after='#include "npulab/host_main.h"')
        self.inputs: list[Parameter] = []
        self.outputs: list[Parameter] = []
        self.attributes: list[Parameter] = []
        self.classes: dict[str, list[Field]] = {}
        self._registered: dict[str, str] = {}
        for call in self._run():
            self._declare(call)

    def class_for(self, key: int) -> str | None:
        return self._registered.get(f"{self._name}_{key}", self._registered.get(self._name))

    def infer(self, inputs: Sequence[Described], attributes: Sequence[Any]) -> list[Described]:
        calls = self._run("infer", inputs, [Described(None)] * len(self.outputs), attributes)
        found = [call.operands for call in calls if call.name == "Inferred"]
        return [Described(DTYPE_NAMES.get(number), tuple(shape)) for number, *shape in found]

    def tile(
        self, inputs: Sequence[Described], outputs: Sequence[Described], attributes: Sequence[Any]
    ) -> Tiling:
        calls = self._run("tile", inputs, outputs, attributes)
        if calls[-1].name != "Tiling":
            raise KernelSourceError.of("no-tiling-function", name=self._name)
        site, ((blocks, key, workspace, size), *words) = calls[-1].site, calls[-1].operands
        if blocks == 0:
            raise KernelSourceError.of("tiling-sets-no-blocks", site)
        if size == 0 and self.class_for(key):
            raise KernelSourceError.of("tiling-data-not-saved", site)
        data = struct.pack(f"{len(words)}q", *words)[:size]
        keys = {each.operands[0]: each.operands[1:] for each in calls if each.name == "TemplateKey"}
        return Tiling(
            blocks, key % 2**64, workspace, data, self._fields(key, data), keys.get(key, ())
        )

    def _fields(self, key: int, data: bytes) -> dict[str, Any]:
        layout = self._layout(self.class_for(key) or "")
        if not layout.names or len(data) < layout.itemsize:
            return {}
        values = np.frombuffer(data, layout, 1)[0]
        return {name: values[name].tolist() for name in layout.names}

    def _layout(self, name: str) -> np.dtype[Any]:
        fields = [
            (each.name, self._dtype(each), (each.length,) if each.length else ())
            for each in self.classes.get(name, ())
        ]
        return np.dtype(fields, align=True)

    def _dtype(self, field: Field) -> np.dtype[Any]:
        """A struct of the library's, such as SoftMaxTiling, is shown as its 32-bit words."""
        if field.type in self.classes:
            return self._layout(field.type)
        return np.dtype(field.dtype or (np.uint32, (field.itemsize // 4,)))

    def _declare(self, call: Call) -> None:
        name, *values = call.operands
        lists = {"Input": self.inputs, "Output": self.outputs, "Attribute": self.attributes}
        if call.name in lists:
            self._latest = Parameter(name, call.site)
            lists[call.name].append(self._latest)
            return
        match call.name:
            case "Field":
                self.classes.setdefault(name, []).append(Field(*values))
            case "TilingClass":
                self._registered[name] = values[0]
            case "Option":
                self._latest.option = values[0]
            case "DataType":
                self._latest.dtypes.append(DTYPE_NAMES.get(values[0], "?"))
            case "Kind":
                self._latest.kind = values[0]
            case "Default":
                self._latest.default.append(values[0])
            case "Follow":
                self._latest.follows = values[0]
            case setting:
                self._latest.settings.add(setting)

    def _run(
        self,
        task: str = "",
        inputs: Sequence[Described] = (),
        outputs: Sequence[Described] = (),
        attributes: Sequence[Array] = (),
    ) -> list[Call]:
        tensors = [*inputs, *outputs]
        arrays = [*(each.values for each in tensors if each.values is not None), *attributes]
        with Child([each.nbytes for each in arrays]) as child:
            words = (
                [task, self._name, *map(str, _words(child, inputs, outputs, attributes))]
                if task
                else []
            )
            child.start(self._program, words)
            message, reader = child.receive(), Reader(child.texts, self._sources)
            if message is None:
                raise KernelSourceError.of("host-ended", status=child.status)
        calls = [reader.call(record, iter(())) for record in split(message.records)]
        for call in calls:
            sites = [call.site] if call.site.text else []
            if call.name == "Failure":
                raise KernelArgumentError.of("host-refuses", *sites, function=call.operands[0])
            if call.name == "Crash":
                raise host_crash(self._program, self._sources, *call.operands)
            if call.name == "TooLong":
                _, seconds, *stack = call.operands
                sites = learners_line(self._program, self._sources, stack)
                raise EndlessLoopError.of("host-does-not-end", *sites, seconds=seconds)
        return calls


def _words(
    child: Child,
    inputs: Sequence[Described],
    outputs: Sequence[Described],
    attributes: Sequence[Array],
) -> Iterator[int]:
    """As `Request`, in `host_main.h`, reads them."""

    def placed(values: Array | None) -> int:
        if values is None:
            return 0
        offset = child.allocate(values.nbytes)
        child.memory[offset : offset + values.nbytes] = np.frombuffer(values.tobytes(), np.uint8)
        return offset

    for tensors in (inputs, outputs):
        yield len(tensors)
        for dtype, shape, values in tensors:
            yield from (
                DTYPE_NUMBERS.get(dtype or "", _UNDEFINED),
                len(shape),
                *shape,
                placed(values),
            )
    yield len(attributes)
    for values in attributes:
        yield from (len(values) if values.ndim else -1, placed(values))
