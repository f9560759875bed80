"""Times the vector operations beside each installed peer, on the same data and threads.

On a GPU the arrays are PyTorch tensors that are already there, and the peer is PyTorch.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import nearmost as nm
import numpy as np
from cases import Case, Site

TINY_REPEATS = 1000


class Cases(Site):
    """The GPU's sizes, or smaller ones for the CPU."""

    def pairwise(self) -> Iterator[Case]:
        from scipy.spatial.distance import cdist
        from sklearn.metrics import pairwise_distances

        count = 20_000 if self.on_gpu else 4000
        arrays = self.normal(count, 128), self.normal(count, 128)
        name = f"pairwise {count:,}^2 x 128"
        unit = self.torch.nn.functional.normalize if self.torch else np.asarray
        yield self.case(
            f"{name}, euclidean",
            nm.pairwise,
            arrays,
            4 * count**2,
            torch=lambda a, b: self.torch.cdist(a, b),
            sklearn=pairwise_distances,
        )
        yield self.case(
            f"{name}, mixed", partial(nm.pairwise, precision="mixed"), arrays, 4 * count**2
        )
        yield self.case(
            f"{name}, to itself",
            nm.pairwise,
            arrays[:1],
            4 * count**2,
            torch=lambda a: self.torch.cdist(a, a),
            sklearn=pairwise_distances,
        )
        yield self.case(
            f"{name}, cosine",
            partial(nm.pairwise, metric="cosine"),
            arrays,
            4 * count**2,
            torch=lambda a, b: 1 - unit(a) @ unit(b).T,
            sklearn=partial(pairwise_distances, metric="cosine"),
        )
        for metric, p in (("cityblock", 1), ("chebyshev", np.inf)):
            yield self.case(
                f"{name}, {metric}",
                partial(nm.pairwise, metric=metric),
                arrays,
                torch=lambda a, b, p=p: self.torch.cdist(a, b, p),
                scipy=partial(cdist, metric=metric),
            )
        fewer = arrays[0][: count // 10], arrays[1]
        yield self.case(
            f"pairwise {count // 10:,} x {count:,} x 128, minkowski 3",
            partial(nm.pairwise, metric="minkowski", p=3),
            fewer,
            torch=lambda a, b: self.torch.cdist(a, b, 3),
            scipy=partial(cdist, metric="minkowski", p=3),
        )

    def matmul(self) -> Iterator[Case]:
        size = 8192 if self.on_gpu else 2048
        a, b = self.normal(size, size), self.normal(size, size)
        peers: dict[str, Any] = {"torch": lambda a, b: a @ b, "numpy": np.matmul}
        yield self.case(f"matmul {size:,}^3", nm.matmul, (a, b), 0, **peers)
        yield self.case(f"matmul {size:,}^3, mixed", partial(nm.matmul, precision="mixed"), (a, b))
        tall = self.normal(16 * size, size)
        yield self.case(
            f"matmul {16 * size:,} x {size:,} by a vector",
            nm.matmul,
            (tall, b[0]),
            tall.nbytes,
            **peers,
        )

    def topk(self) -> Iterator[Case]:
        def with_numpy(scores: Any, k: int) -> Any:
            chosen = np.argpartition(scores, -k)[:, -k:]
            return np.take_along_axis(chosen, np.argsort(-np.take_along_axis(scores, chosen, 1)), 1)

        rows = 1000 if self.on_gpu else 50
        scores = self.normal(rows, 1_000_000)
        shapes = [
            (scores, 10),
            (scores, 2048),
            (scores.reshape(1, -1), 100),
            (scores[: rows // 10].reshape(-1, 100), 10),
        ]
        for x, k in shapes:
            yield self.case(
                f"topk {x.shape[0]:,} x {x.shape[1]:,}, k={k}",
                partial(nm.topk, k=k),
                (x,),
                x.nbytes,
                torch=lambda x, k=k: x.topk(k),
                numpy=partial(with_numpy, k=k),
            )

    def pool(self) -> Iterator[Case]:
        def by_product(tokens: Any, mask: Any) -> Any:
            return self.torch.nn.functional.normalize(
                self.torch.bmm(mask[:, None].float(), tokens)[:, 0]
            )

        def with_numpy(tokens: Any, mask: Any) -> Any:
            sums = (mask[:, None].astype(np.float32) @ tokens)[:, 0]
            return sums / np.linalg.norm(sums, axis=1, keepdims=True)

        tokens = self.normal(256, 512, 768)
        mask = (np.arange(512) < self.rng.integers(16, 513, (256, 1))).astype(np.int64)
        arrays = tokens, self.placed(mask)
        case = self.case(
            "pool 256 x 512 x 768, normalised",
            partial(nm.pool, normalize=True),
            arrays,
            int(mask.sum()) * 768 * 4,
            torch=by_product,
            numpy=with_numpy,
        )
        yield case
        yield case._replace(name="the same, ten calls to a wait", repeats=10)

    def maps(self) -> Iterator[Case]:
        from scipy.special import softmax

        rows = 1000 if self.on_gpu else 50
        scores = self.normal(rows, 1_000_000)
        for x in (scores[: rows // 10].reshape(1, -1), scores, scores.reshape(-1, 1000)):
            yield self.case(
                f"softmax {x.shape[0]:,} x {x.shape[1]:,}",
                nm.softmax,
                (x,),
                2 * x.nbytes,
                torch=lambda x: x.softmax(-1),
                scipy=partial(softmax, axis=-1),
            )
        a, b = self.normal(1000 * rows, 768), self.normal(1000 * rows, 768)
        size, moved = f"{len(a):,} x 768", a.nbytes
        yield self.case(
            f"add {size}", nm.add, (a, b), 3 * moved, torch=lambda a, b: a + b, numpy=np.add
        )
        yield self.case(
            f"scale {size}",
            partial(nm.scale, factor=3),
            (a,),
            2 * moved,
            torch=lambda a: a * 3,
            numpy=lambda a: a * 3,
        )
        yield self.case(
            f"relu {size}",
            nm.relu,
            (a,),
            2 * moved,
            torch=lambda a: a.relu(),
            numpy=lambda a: np.maximum(a, 0),
        )
        yield self.case(
            f"normalize {size}",
            nm.normalize,
            (a,),
            2 * moved,
            torch=lambda a: self.torch.nn.functional.normalize(a),
            numpy=lambda a: a / np.linalg.norm(a, axis=1, keepdims=True),
        )
        yield self.case(
            f"dot {size}, by rows",
            nm.dot,
            (a, b),
            2 * moved,
            torch=lambda a, b: self.torch.linalg.vecdot(a, b),
            numpy=partial(np.einsum, "ij,ij->i"),
        )
        yield self.case(
            f"dot {size}, as vectors",
            nm.dot,
            (a.ravel(), b.ravel()),
            2 * moved,
            torch=lambda a, b: a @ b,
            numpy=np.dot,
        )

    def tiny(self) -> Iterator[Case]:
        x = self.normal(4, 4)
        calls: dict[Callable[..., Any], tuple[Any, ...]] = {
            nm.relu: (x,),
            nm.add: (x, x),
            nm.softmax: (x,),
            nm.dot: (x, x),
            nm.matmul: (x, x),
            nm.topk: (x, 2),
            nm.pool: (x[None],),
            nm.pairwise: (x, x),
            nm.knn: (x, x, 2),
        }
        for function, arguments in calls.items():
            yield Case(
                f"tiny {function.__name__}", partial(function, *arguments), {}, 0, TINY_REPEATS
            )


def main() -> None:
    groups = ["pairwise", "matmul", "topk", "pool", "maps", "tiny"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=groups, help=f"of {', '.join(groups)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.5, help="for repeats of each call")
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()

    cases = Cases(options.device)
    device = nm.device(options.device)
    print(f"{device.model}, {device.compute_units} compute units")
    for case in (case for group in options.groups for case in getattr(cases, group)()):
        runs = {"nearmost": case.ours, **(case.peers if options.peers else {})}
        seconds = {
            name: cases.seconds(run, case.repeats, options.seconds) for name, run in runs.items()
        }
        ours = seconds.pop("nearmost")
        line = f"{case.name:52}{ours * 1e3:10.4f} ms"
        line += f"{case.bytes_moved / ours / 1e9:7.0f} GB/s" if case.bytes_moved else " " * 12
        if seconds:
            line += f"{min(seconds.values()) / ours:7.2f}x  " + ", ".join(
                f"{name} {time * 1e3:.3f}" for name, time in seconds.items()
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
