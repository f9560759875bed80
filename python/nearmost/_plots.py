"""Pictures of results, drawn with matplotlib, which is loaded only when one is asked for."""

from typing import Any

import numpy as np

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
