"""A kernel's expressions: worked out at once if they can be, or else written into the program."""

import ast
import builtins
import difflib
import inspect
import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from types import FunctionType, ModuleType
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelError, UnsupportedError
from npulab.ir.program import If
from npulab.pypto import numbers
from npulab.pypto.builder import builder, refuse
from npulab.pypto.memory import Element, Memory
from npulab.pypto.numbers import Dim3, Value, apply, describe, settled, truth
from npulab.pypto.registers import Address
from npulab.pypto.structs import Array, Struct, content
from npulab.pypto.tiles import TileGroup, TileValue
from npulab.pypto.variables import Variable

_OPERATORS: dict[type, tuple[Callable[..., Any], str | None]] = {
    ast.Add: (operator.add, "Add"),
    ast.Sub: (operator.sub, "Sub"),
    ast.Mult: (operator.mul, "Mul"),
    ast.Div: (operator.truediv, "Div"),
    ast.FloorDiv: (operator.floordiv, "FloorDiv"),
    ast.Mod: (operator.mod, "FloorMod"),
    ast.BitAnd: (operator.and_, "bitwise_and"),
    ast.BitOr: (operator.or_, "bitwise_or"),
    ast.BitXor: (operator.xor, "bitwise_xor"),
    ast.LShift: (operator.lshift, "shift_left"),
    ast.RShift: (operator.rshift, "shift_right"),
    ast.Invert: (operator.invert, "bitwise_not"),
    ast.Eq: (operator.eq, "EQ"),
    ast.NotEq: (operator.ne, "NE"),
    ast.Lt: (operator.lt, "LT"),
    ast.LtE: (operator.le, "LE"),
    ast.Gt: (operator.gt, "GT"),
    ast.GtE: (operator.ge, "GE"),
    ast.Pow: (operator.pow, None),
    ast.Is: (operator.is_, None),
    ast.IsNot: (operator.is_not, None),
    ast.In: (lambda item, among: item in among, None),
    ast.NotIn: (lambda item, among: item not in among, None),
}
_ON_VALUES = {min: "Min", max: "Max", abs: "fabs"}


def operate(op: ast.AST, *operands: Any) -> Any:
    if isinstance(op, ast.Add) and builder().in_registers:
        match operands:
            case (TileValue() as tile, offset):
                return Address(tile, settled(offset, "offset"))
            case (Address() as place, offset):
                return Address(place.tile, settled(apply("Add", place.offset, offset), "offset"))
    at_once, function = _OPERATORS.get(type(op), (None, None))
    run_time = any(isinstance(each, Value | Dim3 | TileValue | Memory) for each in operands)
    if at_once and (not run_time or isinstance(op, ast.Is | ast.IsNot)):
        return at_once(*operands)
    if isinstance(op, ast.In | ast.NotIn):
        tests = (apply("EQ", operands[0], each) for each in operands[1])
        found = reduce(partial(apply, "Or"), tests)
        return found if isinstance(op, ast.In) else negation(found)
    if function is None:
        refuse("operator-at-run-time", UnsupportedError)
    return apply(function, *operands)


def negation(value: Any) -> Any:
    return apply("EQ", truth(value), False) if isinstance(value, Value) else not value


class Expressions:
    """Evaluates in one function's names. `inline(function, args, kwargs)` parses a helper."""

    def __init__(self, outer: Mapping[str, Any], inline: Callable[..., Any]) -> None:
        self.names: dict[str, Any] = {}
        self._outer, self._inline = outer, inline

    def __call__(self, node: ast.expr | None, standalone: bool = False, name: str = "") -> Any:
        """`standalone` if its value goes unused; `name` is what the value will be called."""
        match node:
            case None:
                return None
            case ast.Constant():
                return node.value
            case ast.Name():
                return self._name(node.id)
            case ast.List() | ast.Tuple():
                return (list if isinstance(node, ast.List) else tuple)(self._items(node.elts))
            case ast.Slice():
                return slice(self(node.lower), self(node.upper), self(node.step))
            case ast.Attribute():
                return self._attribute(self(node.value), node)
            case ast.Subscript():
                container = self(node.value)
                found = self.item(container, node.slice)
                if isinstance(container, Array):
                    return content(found)
                return found.read(name) if isinstance(found, Element) else found
            case ast.BinOp():
                return operate(node.op, self(node.left), self(node.right))
            case ast.UnaryOp():
                return self._unary(node.op, self(node.operand))
            case ast.Compare():
                sides = [self(side) for side in (node.left, *node.comparators)]
                return reduce(self._both, map(operate, node.ops, sides, sides[1:]))
            case ast.BoolOp():
                return self._logic(isinstance(node.op, ast.And), node.values)
            case ast.IfExp():
                return self._either(self(node.test), lambda: self(node.body), node.orelse)
            case ast.Call():
                return self._call(node, standalone)
        return refuse("expression-unsupported", UnsupportedError, text=ast.unparse(node))

    def item(self, container: Any, node: ast.expr) -> Any:
        """`container[node]`. If that is a place which can be assigned to, it is not yet read."""
        index = self(node)
        if isinstance(container, Array):
            return container.at(index)
        if isinstance(container, Memory | TileValue):
            return Element.at(container, index)
        if isinstance(index, Value) and isinstance(container, list | tuple):
            chosen = container[-1]
            for position, option in enumerate(container[:-1]):
                chosen = self._merge(apply("EQ", index, position), [], option, [], chosen)
            return chosen
        return container[index]

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            items += self(node.value) if isinstance(node, ast.Starred) else [self(node)]
        return items

    def _name(self, name: str) -> Any:
        for names in (self.names, builder().constants, self._outer, vars(builtins)):
            if name in names:
                value = names[name]
                return value.read() if isinstance(value, Variable) else value
        return refuse("name-undefined", name=name)

    def _attribute(self, owner: Any, node: ast.Attribute) -> Any:
        if isinstance(owner, Struct) and node.attr in owner.fields:
            return content(owner.fields[node.attr])
        if hasattr(owner, node.attr):
            return getattr(owner, node.attr)
        offered = getattr(owner, "__all__", None) or getattr(owner, "fields", None) or dir(owner)
        close = difflib.get_close_matches(node.attr, list(offered), cutoff=0.7)
        name = ast.unparse(node)
        if not close or node.attr.startswith("matmul"):  # cube code is no misspelling
            refuse("no-such-name", UnsupportedError, name=name)
        choices = reduce(lambda a, b: str(Text("this-or-that", this=a, that=b)), close)
        return refuse("misspelt-name", UnsupportedError, name=name, close=choices)

    def _unary(self, op: ast.unaryop, operand: Any) -> Any:
        if isinstance(op, ast.Not):
            return negation(operand)
        if isinstance(op, ast.USub):
            return apply("Mul", operand, -1) if isinstance(operand, Value) else -operand
        return operand if isinstance(op, ast.UAdd) else operate(op, operand)

    def _both(self, left: Any, right: Any) -> Any:
        run_time = isinstance(left, Value) or isinstance(right, Value)
        return apply("And", left, right) if run_time else left and right

    def _logic(self, every: bool, nodes: list[ast.expr]) -> Any:
        first = self(nodes[0])
        if len(nodes) == 1:
            return first
        if not isinstance(first, Value):
            return self._logic(every, nodes[1:]) if bool(first) == every else first
        undecided = first if every else negation(first)
        return self._either(
            undecided, lambda: truth(self._logic(every, nodes[1:])), ast.Constant(not every)
        )

    def _either(self, condition: Any, yes: Callable[[], Any], no: ast.expr) -> Any:
        if not isinstance(condition, Value):
            return yes() if condition else self(no)
        with builder().block() as if_yes:
            first = yes()
        with builder().block() as if_no:
            second = self(no)
        return self._merge(truth(condition), if_yes, first, if_no, second)

    def _merge(self, condition: Value, if_yes: Any, yes: Any, if_no: Any, no: Any) -> Any:
        """One of two values. Each side's statements, such as its reads, run only if it is taken."""
        if numbers.is_number(yes):
            if not if_yes and not if_no:
                return numbers.select(condition, yes, no)
            dtype = numbers.common_type(yes, no)
            yes, no = numbers.convert(yes, dtype), numbers.convert(no, dtype)
        build, result, sides = builder(), Variable("choice"), []
        for before, value in ((if_yes, yes), (if_no, no)):
            with build.block() as store:
                result.write(value)
            sides.append((*before, *store))
        build.emit(If(condition.expr, sides[0], sides[1], build.site))
        return result.read()

    def _call(self, node: ast.Call, standalone: bool) -> Any:
        function, name = self(node.func), ast.unparse(node.func)
        if getattr(function, "updates_element", False) and node.args:
            target = node.args[0]
            if isinstance(target, ast.Subscript):
                first = self.item(self(target.value), target.slice)
            else:
                first = self(target)
            args = [first, *self._items(node.args[1:])]
        else:
            args = self._items(node.args)
        kwargs = {each.arg or "**": self(each.value) for each in node.keywords}
        if function in (min, max, abs) and any(isinstance(each, Value) for each in args):
            pair = [apply(_ON_VALUES[function], *args[:2]), *args[2:]]
            return reduce(partial(apply, _ON_VALUES[function]), pair)
        if not callable(function):
            refuse("not-a-function", name=name, value=describe(function))
        if _is_helper(function):
            return self._inline(function, settled(args, "argument"), kwargs)
        builder().standalone = standalone
        try:
            return function(*args, **kwargs)
        except KernelError:
            raise
        except (TypeError, ValueError) as error:
            _refuse_call(name, function, error, [*args, *kwargs.values()])


def _is_helper(function: Any) -> bool:
    """Whether it is the learner's own function, from a file that imports the language."""
    if not isinstance(function, FunctionType) or str(function.__module__).startswith("npulab."):
        return False
    modules = (each for each in function.__globals__.values() if isinstance(each, ModuleType))
    return any(module.__name__.startswith("npulab.pypto") for module in modules)


def _refuse_call(name: str, function: Any, error: Exception, args: list[Any]) -> None:
    ours = str(getattr(getattr(function, "func", function), "__module__", "")).startswith("npulab.")
    if not ours and any(isinstance(each, Value | TileValue | TileGroup | Memory) for each in args):
        refuse("python-call-at-run-time", name=name)
    fields = {"name": name, "cause": str(error).split("() ", 1)[-1]}
    if not ours:
        refuse("python-call-arguments", **fields)
    if builder().threads and "simt." not in name:
        refuse("call-arguments-in-thread", **fields)
    parameters = inspect.signature(function).parameters.values()
    shown = [each.name + "=" * (each.kind == each.KEYWORD_ONLY) for each in parameters]
    refuse("call-arguments", parameters=", ".join(shown), **fields)
