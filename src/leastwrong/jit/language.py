"""The values and statements that a kernel is written in.

A kernel is a Python function that runs once, to emit machine code. Arithmetic on a `Value` emits
an instruction, `for i in code.range(n)` emits a loop, and an ordinary Python loop is unrolled.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from llvmlite import binding, ir

_FEATURES = binding.get_host_cpu_features()
LANES = 8 if _FEATURES.get("avx512f") else 4 if _FEATURES.get("avx") else 2
REGISTERS = 16 if _FEATURES.get("sse2") and LANES < 8 else 32

INT, FLOAT, SINGLE, BYTE = ir.IntType(64), ir.DoubleType(), ir.FloatType(), ir.IntType(8)
VECTOR = ir.VectorType(FLOAT, LANES)
_LANE = ir.IntType(32)

type Operand = Value | int | float


def _arithmetic(on_ints: str, on_floats: str) -> Callable[[Value, Operand], Value]:
    def emit(self: Value, other: Operand) -> Value:
        left, right = self.matched(other)
        name = on_ints if isinstance(left.type, ir.IntType) else on_floats
        return self.code.emit(name, left, right)

    return emit


def _comparison(sign: str) -> Callable[[Value, Operand], Value]:
    def emit(self: Value, other: Operand) -> Value:
        left, right = self.matched(other)
        name = "icmp_signed" if isinstance(left.type, ir.IntType) else "fcmp_ordered"
        return self.code.emit(name, sign, left, right)

    return emit


class Value:
    """An integer, a float, a vector of floats or a pointer, as it will be at run time."""

    def __init__(self, code: Code, raw: Any) -> None:
        self.code, self.raw = code, raw

    __add__ = _arithmetic("add", "fadd")
    __sub__ = _arithmetic("sub", "fsub")
    __mul__ = _arithmetic("mul", "fmul")
    __truediv__ = __floordiv__ = _arithmetic("sdiv", "fdiv")
    __lt__, __gt__, equals = _comparison("<"), _comparison(">"), _comparison("==")

    def matched(self, other: Operand) -> tuple[Any, Any]:
        """Both operands in one type: a scalar beside a vector is repeated in every lane."""
        if not isinstance(other, Value):
            other = self.code.constant(other if self.raw.type == INT else float(other))
        if VECTOR in (self.raw.type, other.raw.type):
            return self.broadcast().raw, other.broadcast().raw
        return self.raw, other.raw

    def broadcast(self) -> Value:
        return self if self.raw.type == VECTOR else self.code.vector([self] * LANES)

    def at(self, index: Operand) -> Value:
        """The pointer `index` items further on."""
        return self.code.emit("gep", self.raw, [self.code.constant(index).raw])

    def pointing_to(self, kind: Any) -> Value:
        """This address, or pointer, as a pointer to `kind`."""
        name = "inttoptr" if self.raw.type == INT else "bitcast"
        return self.code.emit(name, self.raw, kind.as_pointer())

    def __getitem__(self, index: Operand) -> Value:
        return self._widened(self.code.emit("load", self.at(index).raw, align=1), FLOAT)

    def __setitem__(self, index: Operand, value: Value) -> None:
        self.code.emit("store", value.raw, self.at(index).raw)

    def load(self, index: Operand) -> Value:
        """The vector that starts at item `index`."""
        kind = ir.VectorType(self.raw.type.pointee, LANES)
        loaded = self.code.emit("load", self.at(index).pointing_to(kind).raw, align=1)
        return self._widened(loaded, VECTOR)

    def load_first(self, count: Value) -> Value:
        """A vector of the first `count` items and then zeros. Nothing further on is read."""
        code, kind = self.code, ir.VectorType(self.raw.type.pointee, LANES)
        limit = code.emit("sitofp", count.raw, FLOAT)
        wanted = Value(code, VECTOR([float(lane) for lane in range(LANES)])) < limit
        name = f"llvm.masked.load.v{LANES}{kind.element.intrinsic_name}.p0"
        loaded = code.call(name, kind, self.pointing_to(kind).raw, _LANE(1), wanted.raw, kind(None))
        return self._widened(loaded, VECTOR)

    def store(self, index: Operand, value: Value) -> None:
        self.code.emit("store", value.raw, self.at(index).pointing_to(VECTOR).raw, align=1)

    def prefetch(self) -> None:
        """Ask for this address to be brought to the second-level cache. Never faults."""
        flags = [_LANE(0), _LANE(2), _LANE(1)]
        self.code.call("llvm.prefetch.p0", ir.VoidType(), self.pointing_to(BYTE).raw, *flags)

    def _widened(self, loaded: Value, kind: Any) -> Value:
        single = self.raw.type.pointee == SINGLE
        return self.code.emit("fpext", loaded.raw, kind) if single else loaded


class Variable:
    """A value that a loop or branch can change."""

    def __init__(self, code: Code, start: Value) -> None:
        with code.builder.goto_entry_block():
            self._slot = code.emit("alloca", start.raw.type)
        self.value = start

    @property
    def value(self) -> Value:
        return self._slot.code.emit("load", self._slot.raw)

    @value.setter
    def value(self, new: Value) -> None:
        self._slot.code.emit("store", new.raw, self._slot.raw)


class Code:
    """The body of one kernel."""

    def __init__(self, function: Any) -> None:
        self.builder = ir.IRBuilder(function.append_basic_block())

    def emit(self, instruction: str, *operands: Any, **options: Any) -> Value:
        return Value(self, getattr(self.builder, instruction)(*operands, **options))

    def call(self, intrinsic: str, returns: Any, *operands: Any) -> Value:
        signature = ir.FunctionType(returns, [operand.type for operand in operands])
        function = self.builder.module.declare_intrinsic(intrinsic, fnty=signature)
        return self.emit("call", function, operands)

    def constant(self, value: Operand) -> Value:
        if isinstance(value, Value):
            return value
        return Value(self, INT(value) if isinstance(value, int) else FLOAT(value))

    def variable(self, start: Operand) -> Variable:
        return Variable(self, self.constant(start))

    def zeros(self) -> Value:
        return Value(self, VECTOR(None))

    def range(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        index = self.variable(start)
        test, body, after = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        current = index.value
        self.builder.cbranch((current < stop).raw, body, after)
        self.builder.position_at_end(body)
        yield current
        index.value = current + step
        self.builder.branch(test)
        self.builder.position_at_end(after)

    def when(self, condition: Value) -> AbstractContextManager[None]:
        return self.builder.if_then(condition.raw)  # type: ignore[no-any-return]

    def either(self, condition: Value) -> AbstractContextManager[Any]:
        """Yields two context managers: the branch taken when true, and the other."""
        return self.builder.if_else(condition.raw)  # type: ignore[no-any-return]

    def choose(self, condition: Value, yes: Value, no: Operand) -> Value:
        return self.emit("select", condition.raw, *yes.matched(no))

    def least(self, a: Value, b: Operand) -> Value:
        """The smaller of the two; `b` where `a` is NaN."""
        return self.choose(a < b, a, b)

    def greatest(self, a: Value, b: Operand) -> Value:
        return self.choose(a > b, a, b)

    def multiply_add(self, a: Value, b: Value, c: Value) -> Value:
        """a * b + c on vectors, in one instruction where the processor has it."""
        operands = (value.broadcast().raw for value in (a, b, c))
        return self.call(f"llvm.fmuladd.v{LANES}f64", VECTOR, *operands)

    def vector(self, lanes: Sequence[Value]) -> Value:
        result = self.zeros()
        for lane, value in enumerate(lanes):
            result = self.emit("insert_element", result.raw, value.raw, _LANE(lane))
        return result

    def shuffle(self, a: Value, b: Value, lanes: Sequence[int]) -> Value:
        """The vector of the given lanes, counted through `a` and then `b`."""
        return self.emit("shuffle_vector", a.raw, b.raw, ir.VectorType(_LANE, LANES)(list(lanes)))

    def exchange(self, a: Value, b: Value, size: int) -> tuple[Value, Value]:
        """Swap the odd groups of `size` lanes in `a` with the even ones in `b`."""
        first = [i - size + LANES if i & size else i for i in range(LANES)]
        return self.shuffle(a, b, first), self.shuffle(a, b, [i + size for i in first])

    def transpose(self, square: Sequence[Value]) -> list[Value]:
        rows = list(square)
        for size in (1 << level for level in range(LANES.bit_length() - 1)):
            for i in (i for i in range(LANES) if not i & size):
                rows[i], rows[i + size] = self.exchange(rows[i], rows[i + size], size)
        return rows

    def totals(self, vectors: Sequence[Value]) -> Value:
        """The vector whose lane i is the sum of the lanes of `vectors[i]`."""
        rows, size = [*vectors, *[self.zeros()] * (LANES - len(vectors))], 1
        while len(rows) > 1:
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows, size = [operator.add(*self.exchange(a, b, size)) for a, b in pairs], size * 2
        return rows[0]

    def total(self, vector: Value) -> Value:
        return self.first(self.totals([vector]))

    def first(self, vector: Value) -> Value:
        return self.emit("extract_element", vector.raw, _LANE(0))
