"""Checks a sample of `nearmost search`'s Fashion-MNIST hits against float64, and shows a few.

Usage: check_fashion.py FOLDER HITS.npz
"""

import gzip
import sys
from pathlib import Path
from typing import Any

import numpy as np

CLASSES = [
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
]
CHECKED = 100
SHOWN = 8


def read(name: str, header_bytes: int) -> np.ndarray[Any, Any]:
    content = gzip.decompress((Path(sys.argv[1]) / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(content, np.uint8, offset=header_bytes)


train, test = (
    read(f"{part}-images-idx3", 16).reshape(-1, 784).astype(float) for part in ("train", "t10k")
)
train_labels, test_labels = (read(f"{part}-labels-idx1", 8) for part in ("train", "t10k"))
hits = np.load(sys.argv[2])
ids, distances = hits["ids"], hits["distances"]

sample = np.random.default_rng(0).choice(len(test), CHECKED, replace=False)
# Pixels are small integers, so float64 computes this expansion with no error at all.
squares = (test[sample] ** 2).sum(1)[:, None] - 2 * test[sample] @ train.T + (train**2).sum(1)
true_ids = np.argsort(squares, kind="stable")[:, : ids.shape[1]]
true_distances = np.sqrt(np.take_along_axis(squares, true_ids, 1))

print(f"\n{'query':16}{'nearest image':18}{'distance':>10}{'in float64':>14}")
for query, truth in zip(sample[:SHOWN], true_distances[:, 0], strict=False):
    row = ids[query, 0]
    print(
        f"{query:<6}{CLASSES[test_labels[query]]:10}{row:<7}{CLASSES[train_labels[row]]:11}"
        f"{distances[query, 0]:10.4f}{truth:14.7f}"
    )

agree = (ids[sample] == true_ids).all(1) & np.isclose(
    distances[sample], true_distances, rtol=2e-6
).all(1)
print(
    f"\n{agree.sum()} of {CHECKED} sampled queries have float64's neighbours, in float64's order."
)
sys.exit(0 if agree.all() else 1)
