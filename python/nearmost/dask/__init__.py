"""Search and k-means over Dask arrays, on many GPUs or machines."""

try:
    from nearmost.dask._index import ShardedIndex
    from nearmost.dask._kmeans import kmeans
    from nearmost.dask._search import knn
except ImportError as error:
    raise type(error)(
        "nearmost.dask needs Dask; pip install 'nearmost[dask]'", name=error.name
    ) from error

__all__ = ["ShardedIndex", "kmeans", "knn"]
