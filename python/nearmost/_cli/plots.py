"""Pictures of results, drawn with matplotlib, which is loaded only when one is asked for."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nearmost._cli.timing import Timing, speed_up
from nearmost._cluster import KMeansFit
from nearmost._ops import normalize
from nearmost._readers.dataset import Dataset, Values

PLOT_ENDINGS = (".png", ".svg", ".pdf")
# More rows than this hide each other, and more labels cannot be read.
_MOST_ROWS = 20_000
_MOST_LABELS = 30
# As shares of the picture's width and height.
_LABEL_SIZE = (0.11, 0.04)


def draw_clusters(data: Dataset, fit: KMeansFit, name: str, file: Path) -> None:
    """A sample of the rows and the centres in a plane, and beside it every cluster's size."""
    from matplotlib import colormaps

    rows, k = data.vectors, len(fit.counts)
    # Drawn by lot, since evenly spaced rows could keep step with a pattern in the file.
    shown = np.random.default_rng(0).choice(len(rows), min(len(rows), _MOST_ROWS), replace=False)
    sample, centers = rows[shown].astype(np.float64), fit.centers.astype(np.float64)
    if fit.metric == "cosine":
        sample = normalize(sample, device="cpu")
    if rows.shape[1] > 2:
        sample, centers = _projected(sample, centers)
        names = ["first principal component", "second principal component"]
    else:
        sample, centers = (np.pad(x, ((0, 0), (0, 2 - x.shape[1]))) for x in (sample, centers))
        is_named = len(data.columns) == rows.shape[1]
        names = [*(data.columns if is_named else ("column 1", "column 2")[: rows.shape[1]]), ""]

    order = np.argsort(-fit.counts, kind="stable")
    # The ten strong colours go to the largest clusters, and then their pale twins.
    ranks = np.argsort(order)
    colours = colormaps["tab20"]((2 * ranks + ranks // 10) % 20)
    with _figure(file, 11) as figure:
        plane, sizes = figure.subplots(1, 2, width_ratios=(3, 1))
        area = np.clip(40_000 / len(shown), 4, 25)
        plane.scatter(
            *sample.T, c=colours[fit.labels[shown]], s=area, linewidths=0, rasterized=True
        )
        areas = (20 + 200 * fit.counts / fit.counts.max()) * min(1, (_MOST_LABELS / k) ** 0.5)
        plane.scatter(*centers.T, c=colours, s=areas, edgecolors="black", linewidths=0.6)
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        for label in order if k <= _MOST_LABELS else _apart(centers, order):
            text = f"{label}: {fit.counts[label]:,}"
            plane.annotate(
                text, centers[label], (8, 8), textcoords="offset points", size=8, bbox=backing
            )
        plane.set(xlabel=_printable(names[0]), ylabel=_printable(names[1]))
        plane.set_title(_printable(f"{name}: {len(rows):,} rows in {k:,} clusters (label: rows)"))
        _draw_sizes(sizes, fit.counts[order], order, colours[order])


def draw_speed_ups(timings: list[Timing], title: str, file: Path) -> None:
    """A bar for each task and device, and for a GPU another with the data already there."""
    bars: dict[str, list[float]] = {}
    for each in timings:
        bars.setdefault(each.device, []).append(speed_up(timings, each, each.from_host))
        if each.device != "cpu":
            bars.setdefault(f"{each.device}, data on it", []).append(
                speed_up(timings, each, each.resident)
            )
    tasks = list(dict.fromkeys(each.task for each in timings))
    with _figure(file, 9) as figure:
        axes, width = figure.add_subplot(yscale="log"), 0.8 / len(bars)
        for place, (label, heights) in enumerate(bars.items()):
            middles = np.arange(len(tasks)) + (place - (len(bars) - 1) / 2) * width
            axes.bar_label(axes.bar(middles, heights, width, label=label), fmt="%.1fx")
        axes.set_xticks(range(len(tasks)), tasks)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.set_ylabel("speed, as a multiple of the CPU's")
        axes.set_title(_printable(title))
        axes.legend()


@contextmanager
def _figure(file: Path, width: float) -> Iterator[Any]:
    """In which names are text, whatever they hold and whatever the user's matplotlibrc says."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    plain: Any = {
        "text.parse_math": False,
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
    }
    with rc_context(plain), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield (figure := Figure(figsize=(width, 7), dpi=130, layout="constrained"))
        figure.savefig(file)


def _projected(sample: Values, centers: Values) -> tuple[Values, Values]:
    """Into the plane in which the centres spread most."""
    middle = centers.mean(0)
    # Fewer than three centres span no plane. Rows, with little weight, supply what they lack.
    spread = np.concatenate([centers[:2000] - middle, (sample[:500] - middle) * 1e-4])
    plane = np.linalg.svd(spread, full_matrices=False)[2][:2].T
    return (sample - middle) @ plane, (centers - middle) @ plane


def _apart(centers: Values, order: Values) -> list[int]:
    """The largest clusters whose labels do not cover each other."""
    room = np.ptp(centers, axis=0) * _LABEL_SIZE
    kept: list[int] = []
    for label in order:
        if len(kept) < _MOST_LABELS and (abs(centers[kept] - centers[label]) > room).any(1).all():
            kept.append(label)
    return kept


def _draw_sizes(axes: Any, counts: Values, labels: Values, colours: Values) -> None:
    places = np.arange(len(counts))
    if len(counts) <= _MOST_LABELS:
        bars = axes.barh(places, counts, color=colours, tick_label=labels)
        axes.bar_label(bars, [f"{count:,}" for count in counts], padding=2, size=8)
        axes.set(ylabel="label", xlim=(0, 1.3 * counts[0]))
    else:
        axes.stairs(counts, np.append(places, len(counts)), orientation="horizontal", fill=True)
        axes.set(ylabel="clusters, largest first")
    axes.invert_yaxis()
    axes.set(title="Sizes", xlabel="rows")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
