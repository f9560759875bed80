"""Writes a small file of every kind that `load` reads, for the fuzzer to start from."""

import sys
from pathlib import Path

import faiss
import hnswlib
import nearmost as nm
import numpy as np

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rng = np.random.default_rng(0)
rows, ids = rng.integers(0, 9, (24, 17), "u1"), rng.permutation(24)
rows[5] = rows[2]
floats = rows[:, :2].astype("f4")

nm.ExactIndex(floats, ids, metric="minkowski", p=3).save(folder / "exact")
nm.GraphIndex(rows, ids, groups=ids % 2, degree=4, metric="cosine").save(folder / "coded")
levels = nm.GraphIndex(np.arange(420, dtype="f2")[:, None], degree=4)
levels.calibrate(np.ones((100, 1), "u1"))
levels.save(folder / "levels")
csr = nm.GraphIndex.from_csr(floats, np.arange(25), ids)
csr.add(floats[:2])
csr.save(folder / "csr")

theirs = hnswlib.Index("l2", 2)
theirs.init_index(24, M=2)
theirs.add_items(floats, ids)
theirs.mark_deleted(3)
theirs.save_index(str(folder / "hnswlib"))
for description in ("IDMap,Flat", "IDMap2,HNSW2"):
    theirs = faiss.index_factory(2, description)
    theirs.add_with_ids(floats, ids)
    faiss.write_index(theirs, str(folder / description))
