"""One graph of neighbours feeds t-SNE and DBSCAN, checked against scikit-learn on its own.

The data is the UCI handwritten digits that come with scikit-learn.
Needs `pip install 'nearmost[sklearn]'`, and for a picture the `plot` extra too.
"""

import argparse
import sys

import numpy as np
from nearmost.sklearn import KNeighborsTransformer
from sklearn.cluster import DBSCAN
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score

PERPLEXITY = 30
EPS = 20.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="use only the first rows")
    parser.add_argument("--plot", metavar="FILE", help="draw the map, coloured by cluster")
    options = parser.parse_args()
    images = load_digits().data[: options.rows]

    # t-SNE reads this many neighbours. DBSCAN needs all those within EPS, which here are fewer.
    graph = KNeighborsTransformer(n_neighbors=3 * PERPLEXITY + 1).fit_transform(images)
    tsne = TSNE(perplexity=PERPLEXITY, metric="precomputed", init="random", random_state=0)
    points = tsne.fit_transform(graph)
    labels = DBSCAN(eps=EPS, metric="precomputed").fit_predict(graph)

    trust = trustworthiness(images, points)
    agreement = adjusted_rand_score(labels, DBSCAN(eps=EPS).fit_predict(images))
    print(f"t-SNE maps {len(images):,} digits with a trustworthiness of {trust:.3f}.")
    print(f"DBSCAN finds {labels.max() + 1} clusters, and {np.mean(labels < 0):.0%} noise.")
    print(f"Its agreement with DBSCAN on the images themselves is {agreement:.3f}.")
    if options.plot:
        from matplotlib import colormaps
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 8), layout="constrained")
        axes = figure.subplots()
        colours = colormaps["tab20"](labels % 20)
        colours[labels < 0] = (0.85, 0.85, 0.85, 1)
        axes.scatter(points[:, 0], points[:, 1], c=colours, s=8)
        axes.set(title="t-SNE of the digits, coloured by DBSCAN's clusters", xticks=[], yticks=[])
        figure.savefig(options.plot)
    sys.exit(0 if agreement == 1 and trust > 0.95 else 1)


if __name__ == "__main__":
    main()
