"""Checks the types of scalar arguments, so that an error names the argument. C++ checks values."""

import operator
import os
from collections.abc import Set
from typing import Any

import numpy as np


def integer(name: str, value: Any) -> int:
    if type(value) is int and abs(value) < 2**63:
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__") or np.ndim(value) > 0:
        raise TypeError(f"{name} is {value!r}; pass an integer")
    if abs(number := operator.index(value)) >= 2**63:
        raise ValueError(f"{name} is {number}; pass an integer that fits 64 bits")
    return number


def real(name: str, value: Any) -> float:
    if not isinstance(value, (int, float)) and (
        not hasattr(value, "__float__") or np.ndim(value) > 0 or np.iscomplexobj(value)
    ):
        raise TypeError(f"{name} is {value!r}; pass a real number")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is beyond float64's range; pass a smaller number") from None


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} is {value!r}; pass True or False")
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}; pass its name, as a string")
    return value


def lengths(name: str, value: Any) -> list[int]:
    return [integer(name, each) for each in (value if isinstance(value, tuple | list) else [value])]


def dtype_name(dtype: Any) -> str:
    """From NumPy's or PyTorch's, or a name."""
    if (name := str(dtype).removeprefix("torch.")) == "bfloat16":
        return name
    return str(np.dtype(name if name != str(dtype) else dtype).name)


def path_like(path: Any) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"path is {path!r}; pass a file's name")
    if b"\0" in (name := os.fsencode(path)):
        raise ValueError(f"path is {path!r}, with a null character; pass a file's name")
    return name


def formula(metric: Any, p: Any) -> tuple[str, float | None]:
    return text("metric", metric), None if p is None else real("p", p)


def given(name: str, value: Any) -> Any:
    if value is None:
        raise TypeError(f"{name} is None; pass an array")
    return value


def listed(ids: Any) -> Any:
    """A set as a list, which NumPy can read."""
    return list(ids) if ids is not None and isinstance(ids, Set) else ids
