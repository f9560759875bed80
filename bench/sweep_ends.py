"""The sweep's cases that start a process: a first call, the command line, and C++."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nearmost as nm
import numpy as np
from peers import load_faiss
from timing import median_seconds

CPP_BENCH = Path(__file__).parents[1] / "build/release/search_bench"
SCRIPT = "import numpy as np; data, queries = np.load('data.npy'), np.load('queries.npy'); {}"
PEERS = {
    "faiss": "import faiss; np.savez('theirs', *faiss.knn(queries, data, 50))",
    "torch": "import torch; data, queries = (torch.from_numpy(x).cuda() for x in (data, queries)); "
    "np.savez('theirs', torch.cdist(queries, data).topk(50, largest=False)[1].cpu())",
}


def process_seconds(folder: str, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def front_ends(device: str) -> Iterator[tuple[str, float, dict[str, float]]]:
    """A process's peer is a script that does the same. That of C++ is the call from Python."""
    peer = "faiss" if nm.device(device).backend == "cpu" else "torch"
    if peer == "faiss":
        load_faiss()  # for the setting that the processes inherit
    first = (
        f"import nearmost as nm; np.savez('ours', *nm.knn(data, queries, 50, device='{device}'))"
    )
    command = f"-m nearmost search data.npy queries.npy -k 50 -o ours.npz --device {device}"
    for rows, width, count in ((1000, 17, 7), (300_000, 100, 1000)):
        data, queries = np.split(
            np.random.default_rng(0).standard_normal((rows + count, width), "f4"), [rows]
        )
        name = f"{rows:,} x {width}, {count:,} queries, k=50"
        with TemporaryDirectory() as folder:
            np.save(f"{folder}/data.npy", data)
            np.save(f"{folder}/queries.npy", queries)
            theirs, ours, by_command = (
                min(process_seconds(folder, *arguments) for _ in range(2))
                for arguments in (
                    ("-c", SCRIPT.format(PEERS[peer])),
                    ("-c", SCRIPT.format(first)),
                    command.split(),
                )
            )
        yield f"a script's first knn, {name}", ours, {peer: theirs}
        yield f"nearmost search, {name}", by_command, {peer: theirs}
        if CPP_BENCH.exists():
            printed = subprocess.check_output(
                [CPP_BENCH, *map(str, (rows, width, count, 50, device))], text=True
            )
            search = partial(nm.knn, data, queries, 50, device=device)
            python = median_seconds(search, False, 0.1)[0]
            yield (
                f"C++ knn, {name}",
                float(re.findall(r"knn: (\S+)", printed)[0]) / 1e3,
                {"Python": python},
            )
