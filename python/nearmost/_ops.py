"""Distance matrices, top-k, pooling and the small vector operations.

Results are float32, or float64 if an input is, and come back in the library and on the device of
the first argument. `pairwise` waits for the device; on GPU arrays the others only enqueue.
"""

from collections.abc import Callable
from typing import Any

from nearmost import _core
from nearmost._arguments import flag, formula, given, integer, real, text
from nearmost._call import Call, ProgressLike
from nearmost._device_name import DeviceLike


def pairwise(
    a: Any,
    b: Any = None,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    precision: str = "full",
    out: Any = None,
    device: DeviceLike = None,
    progress: ProgressLike = None,
) -> Any:
    """The distance from each row of `a` to each row of `b`.

    Args:
        a, b: [rows, width], or [width] for one row, whose axis is then left out of the result.
            With no `b`, the distances of `a` to itself, which are exactly symmetric.
        metric: "euclidean", "sqeuclidean", "cosine", "dot", "manhattan", "chebyshev", "minkowski",
            "hamming", "jaccard", "bit_hamming" or "bit_jaccard".
        p: Minkowski's power: at least 1, and 2 by default.
        precision: "mixed" allows half-precision products, with errors near 1e-3.
        out: Takes the result. It may be a memory map larger than the GPU's memory.
        device, progress: As for `knn`.
    """
    options = *formula(metric, p), text("precision", precision)
    return _run(_core.pairwise, {"a": given("a", a), "b": b, "out": out}, options, device, progress)


def matmul(
    a: Any,
    b: Any,
    *,
    precision: str = "full",
    device: DeviceLike = None,
    progress: ProgressLike = None,
) -> Any:
    """[m, k] by [k, n]. Either may be a vector. `precision` is as for `pairwise`."""
    arrays = {"a": given("a", a), "b": given("b", b)}
    return _run(_core.matmul, arrays, (text("precision", precision),), device, progress)


def pool(
    tokens: Any,
    mask: Any = None,
    *,
    mode: str = "mean",
    normalize: bool = False,
    device: DeviceLike = None,
) -> Any:
    """One vector for each row of tokens: from [batch, length, width] to [batch, width].

    Args:
        mask: [batch, length], of any type. Only tokens whose mask is not 0 are read, wherever they
            are. A row with none gives zeros.
        mode: "mean", "max", "cls" (the first such token), "last", "mean_sqrt_len" (the sum over
            the root of the count) or "weighted_mean" (the i-th such token weighs i).
        normalize: Scale each result to unit length.
    """
    options = text("mode", mode), flag("normalize", normalize)
    return _run(_core.pool, {"tokens": given("tokens", tokens), "mask": mask}, options, device)


def topk(
    scores: Any, k: int, *, largest: bool = True, device: DeviceLike = None
) -> tuple[Any, Any]:
    """`(values, indices)` of the k best along the last axis, best first.

    Ties go to the lower index, and NaN counts as the largest. If k exceeds the length, the spare
    places hold index -1 and the worst infinity.
    """
    call = Call({"scores": given("scores", scores)}, refuses_gradients=True)
    call.run(_core.topk, (*call.views, integer("k", k), flag("largest", largest)), device)
    return call.result(-2), call.result(-1)


def normalize(x: Any, *, out: Any = None, device: DeviceLike = None) -> Any:
    """Scales to unit length along the last axis. A zero row stays zero. `out` may be `x`."""
    return _run(_core.normalize, {"x": given("x", x), "out": out}, (), device)


def softmax(x: Any, *, out: Any = None, device: DeviceLike = None) -> Any:
    """Along the last axis. `out` may be `x`."""
    return _run(_core.softmax, {"x": given("x", x), "out": out}, (), device)


def relu(x: Any, *, out: Any = None, device: DeviceLike = None) -> Any:
    """max(x, 0). NaN stays. `out` may be `x`."""
    return _run(_core.relu, {"x": given("x", x), "out": out}, (), device)


def add(a: Any, b: Any, *, out: Any = None, device: DeviceLike = None) -> Any:
    """The sum of two arrays of one shape. `out` may be either."""
    return _run(_core.add, {"a": given("a", a), "b": given("b", b), "out": out}, (), device)


def scale(x: Any, factor: float, *, out: Any = None, device: DeviceLike = None) -> Any:
    """x times a number. `out` may be `x`."""
    return _run(_core.scale, {"x": given("x", x), "out": out}, (real("factor", factor),), device)


def dot(a: Any, b: Any, *, device: DeviceLike = None) -> Any:
    """The inner product of two vectors, or row by row of two arrays of one shape."""
    return _run(_core.dot, {"a": given("a", a), "b": given("b", b)}, (), device)


def _run(
    function: Callable[..., None],
    arrays: dict[str, Any],
    options: tuple[Any, ...],
    device: DeviceLike,
    progress: ProgressLike = None,
) -> Any:
    call = Call(arrays, refuses_gradients=True)
    call.run(function, (*call.views, *options), device, progress)
    out = arrays.get("out")
    return call.result(-1) if out is None else out
