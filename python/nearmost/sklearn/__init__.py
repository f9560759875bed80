"""scikit-learn's neighbour and k-means estimators, computed by nearmost."""

try:
    from nearmost.sklearn._kmeans import KMeans
    from nearmost.sklearn._neighbors import KNeighborsTransformer, NearestNeighbors
except ImportError as error:
    raise type(error)(
        "nearmost.sklearn needs scikit-learn 1.6 or later; pip install 'nearmost[sklearn]'",
        name=error.name,
    ) from error

__all__ = ["KMeans", "KNeighborsTransformer", "NearestNeighbors"]
