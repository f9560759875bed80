"""Draws the README's table of headline figures as docs/headline.png."""

import re
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
ROW = re.compile(r"^\| (.+?) \| \*\*([\d.]+) ms\*\* \| ([\d.]+) ms \((.+?)\) \|", re.MULTILINE)


def main() -> None:
    rows = ROW.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    figure = Figure(figsize=(8, 0.8 * len(rows)), layout="constrained")
    for axes, (job, own, theirs, peer) in zip(figure.subplots(len(rows)), rows, strict=True):
        bars = axes.barh([1, 0], [float(own), float(theirs)], 0.85, color=["#1f6fb2", "#b4b9be"])
        axes.bar_label(bars, [f"{own} ms, nearmost", f"{theirs} ms, {peer}"], padding=4, fontsize=9)
        axes.set_title(job, loc="left", fontsize=10, pad=2)
        axes.set_xlim(0, 1.45 * max(float(own), float(theirs)))
        axes.set_axis_off()
    figure.savefig(ROOT / "docs" / "headline.png", dpi=110)


if __name__ == "__main__":
    main()
