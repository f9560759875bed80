"""Pictures of results, drawn with matplotlib, which is loaded only when one is asked for."""

from typing import Any

import numpy as np

from nearmost._bench import Timing, speed_up
from nearmost._cluster import KMeansFit
from nearmost._ops import normalize

PLOT_FORMATS = (".png", ".svg", ".pdf")
# More rows than this hide each other, and more sizes cannot be read.
_MOST_ROWS = 20_000
_MOST_SIZES = 30


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ModuleNotFoundError:
        raise ValueError("--plot needs matplotlib; pip install 'nearmost[plot]'") from None
    return Figure(figsize=(9, 7), dpi=130, layout="constrained")


def draw_clusters(figure: Any, rows: Any, fit: KMeansFit, name: str) -> None:
    """A sample of the rows and the centres, in the plane in which the centres spread most."""
    from matplotlib import colormaps

    shown = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(np.int64)
    sample = rows[shown].astype(np.float64)
    if fit.metric == "cosine":
        sample = normalize(sample, device="cpu")
    centers = fit.centers.astype(np.float64)
    if sample.shape[1] > 2:
        # With fewer than three centres, rows supply the directions that they lack.
        spread = centers if len(centers) > 2 else np.concatenate([centers, sample[:500]])
        middle = spread.mean(0)
        plane = np.linalg.svd((spread - middle)[:2000], full_matrices=False)[2][:2].T
        sample, centers = (sample - middle) @ plane, (centers - middle) @ plane
    axis_name = "principal component" if rows.shape[1] > 2 else "column"
    sample, centers = (np.pad(each, ((0, 0), (0, 2 - each.shape[1]))) for each in (sample, centers))

    axes = figure.subplots()
    colours = colormaps["tab20"](np.arange(len(centers)) * 7 % 20)
    axes.scatter(*sample.T, c=colours[fit.labels[shown]], s=4, linewidths=0, rasterized=True)
    areas = 20 + 200 * fit.counts / fit.counts.max()
    axes.scatter(*centers.T, c=colours, s=areas, edgecolors="black", linewidths=0.6)
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    for label in np.argsort(-fit.counts, kind="stable")[:_MOST_SIZES]:
        text = f"{label}: {fit.counts[label]:,}"
        axes.annotate(
            text, centers[label], (8, 8), textcoords="offset points", size=8, bbox=backing
        )
    axes.set(xlabel=f"first {axis_name}", ylabel=f"second {axis_name}")
    title = f"{name}: {len(rows):,} rows in {len(centers):,} clusters (label: rows)"
    axes.set_title(title.encode(errors="replace").decode(), parse_math=False)


def draw_speed_ups(figure: Any, timings: list[Timing], title: str) -> None:
    """A bar for each task and device, and for a GPU another with the data already there."""
    bars: dict[str, list[float]] = {}
    for each in timings:
        bars.setdefault(each.device, []).append(speed_up(timings, each, each.from_host))
        if each.device != "cpu":
            bars.setdefault(f"{each.device}, data on it", []).append(
                speed_up(timings, each, each.resident)
            )
    tasks = list(dict.fromkeys(each.task for each in timings))
    axes, width = figure.add_subplot(yscale="log"), 0.8 / len(bars)
    for place, (label, heights) in enumerate(bars.items()):
        middles = np.arange(len(tasks)) + (place - (len(bars) - 1) / 2) * width
        axes.bar_label(axes.bar(middles, heights, width, label=label), fmt="%.1fx")
    axes.set_xticks(range(len(tasks)), tasks)
    axes.set_ylabel("speed, as a multiple of the CPU's")
    axes.set_title(title, parse_math=False)
    axes.legend()
