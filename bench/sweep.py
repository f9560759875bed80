"""Times every call beside its best peer on shapes that nothing was tuned for, worst ratio first.

Each group varies one thing at a time around a plain case. On a GPU the peer is PyTorch.
"""

import argparse
import re
import time
from collections.abc import Iterator

import nearmost as nm
from cases import Site
from sweep_ends import front_ends
from sweep_ops import maps, matmul, pairwise, pool, topk
from sweep_search import graph, kmeans, knn, search, within

GROUPS = {
    group.__name__: group
    for group in (search, knn, within, graph, kmeans, pairwise, matmul, topk, pool, maps)
}
# OpenMP's and OpenBLAS's threads spin for a while after a peer's call.
SPIN_SECONDS = 0.1


def timed(
    site: Site, group: str, options: argparse.Namespace
) -> Iterator[tuple[str, float, dict[str, float]]]:
    if group == "ends":
        yield from front_ends(site.device)
        return
    for name, make in GROUPS[group](site):
        if not re.search(options.only, name):
            continue
        case = make()
        time.sleep(0 if site.on_gpu else SPIN_SECONDS)
        try:
            ours = site.seconds(case.ours, 1, options.seconds)
        except nm.DeviceError as error:
            print(f"({name} is left out: {error})")
            continue
        yield (
            name,
            ours,
            {peer: site.seconds(run, 1, options.seconds) for peer, run in case.peers.items()},
        )


def main() -> None:
    groups = [*GROUPS, "ends"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=groups, help=f"of {', '.join(groups)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--seconds", type=float, default=0.1, help="for repeats of each call")
    options = parser.parse_args()

    site = Site(options.device)
    print(f"{nm.device(site.device).model}: the fastest peer's time over nearmost's")
    lines = []
    for group in options.groups:
        for name, ours, peers in timed(site, group, options):
            peer = min(peers, key=peers.__getitem__, default=None)
            if peer is not None:
                ratio = peers[peer] / ours
                line = (
                    f"{ratio:7.2f}x {name:66}{ours * 1e3:11.3f} ms{peers[peer] * 1e3:11.3f} {peer}"
                )
                print(line, flush=True)
                lines.append((ratio, line))
    print(f"\n{sum(ratio < 1 for ratio, _ in lines)} of {len(lines)} lose:")
    print("\n".join(line for _, line in sorted(lines)))


if __name__ == "__main__":
    main()
