"""`ridgeline.complex` and `ridgeline.quaternion`: functions on arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgeline._core import Calculator, DeviceTensor, InvalidError

Array = Any


def _as_operand(x: Array) -> Array:
    if type(x) in (int, float, complex, DeviceTensor):
        return x
    return np.asarray(x.resolve_conj().resolve_neg() if hasattr(x, "resolve_conj") else x)


class _Calculators(dict[str, Calculator]):
    """By device. Each is opened when it is first asked for."""

    def __init__(self, quaternions: bool) -> None:
        self._quaternions = quaternions

    def __missing__(self, device: str) -> Calculator:
        return self.setdefault(device, Calculator(self._quaternions, device))


class Functions:
    """Operands broadcast and are promoted as in NumPy. Axes do not count a quaternion's parts."""

    def __init__(self, narrow: type, wide: type) -> None:
        self._types = np.dtype(narrow), np.dtype(wide)
        self._on = _Calculators(quaternions=narrow is np.float32)

    def _promote(self, *operands: Array) -> Sequence[Array]:
        first, last = operands[0], operands[-1]
        if type(first) is type(last) is np.ndarray and first.dtype is last.dtype in self._types:
            return operands
        narrow, wide = self._types
        try:
            given = [_as_operand(x) for x in operands]
            # A Python number takes the other operand's precision.
            arrays = [x.dtype for x in given if hasattr(x, "dtype")]
            target = np.result_type(narrow, *arrays or [wide])
            if target not in self._types:
                raise TypeError(f"they would be {target}")
            for x in given:
                if isinstance(x, DeviceTensor) and x.dtype != target:
                    raise TypeError(f"a DeviceTensor of {x.dtype} is not converted to {target}")
            return [x if isinstance(x, DeviceTensor) else np.asarray(x, target) for x in given]
        except (TypeError, ValueError, RuntimeError, OverflowError) as error:
            message = f"the operands must be arrays of {narrow} or {wide}: {error}"
            raise InvalidError(message) from error

    def add(self, a: Array, b: Array, *, device: str = "cpu") -> Array:
        return self._on[device].add(*self._promote(a, b))

    def subtract(self, a: Array, b: Array, *, device: str = "cpu") -> Array:
        return self._on[device].subtract(*self._promote(a, b))

    def multiply(self, a: Array, b: Array, *, device: str = "cpu") -> Array:
        return self._on[device].multiply(*self._promote(a, b))

    def divide(self, a: Array, b: Array, *, device: str = "cpu") -> Array:
        """`a` times the inverse of `b`, in that order."""
        return self._on[device].divide(*self._promote(a, b))

    def matmul(self, a: Array, b: Array, *, device: str = "cpu") -> Array:
        return self._on[device].matmul(*self._promote(a, b))

    def conjugate(self, x: Array, *, device: str = "cpu") -> Array:
        return self._on[device].conjugate(*self._promote(x))

    def magnitude(self, x: Array, *, device: str = "cpu") -> Array:
        return self._on[device].magnitude(*self._promote(x))

    def exp(self, x: Array, *, device: str = "cpu") -> Array:
        return self._on[device].exp(*self._promote(x))

    def sum(
        self,
        x: Array,
        axis: int | Sequence[int] | None = None,
        *,
        keepdims: bool = False,
        device: str = "cpu",
    ) -> Array:
        axes = None if axis is None else np.atleast_1d(axis).tolist()
        return self._on[device].sum(self._promote(x)[0], axes, keepdims)


class ComplexFunctions(Functions):
    def fft(self, x: Array, n: int | None = None, axis: int = -1, *, device: str = "cpu") -> Array:
        return self._on[device].fft(self._promote(x)[0], axis, False, n)

    def ifft(self, x: Array, n: int | None = None, axis: int = -1, *, device: str = "cpu") -> Array:
        return self._on[device].fft(self._promote(x)[0], axis, True, n)


COMPLEX = ComplexFunctions(np.complex64, np.complex128)
QUATERNION = Functions(np.float32, np.float64)
