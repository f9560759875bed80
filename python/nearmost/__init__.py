"""Nearest-neighbour search and k-means on GPUs and CPUs: float64's answers at int8 speed."""

from nearmost._call import Stats, last_stats
from nearmost._cluster import KMeansFit, kmeans
from nearmost._core import DeviceError, FormatError
from nearmost._devices import Device, absent_backends, device, devices
from nearmost._files import load
from nearmost._graph import GraphIndex
from nearmost._index import ExactIndex
from nearmost._ops import add, dot, matmul, normalize, pairwise, pool, relu, scale, softmax, topk
from nearmost._results import RangeResult, SearchResult
from nearmost._search import knn, merge

__version__ = "0.1.0"

__all__ = [
    "Device",
    "DeviceError",
    "ExactIndex",
    "FormatError",
    "GraphIndex",
    "KMeansFit",
    "RangeResult",
    "SearchResult",
    "Stats",
    "absent_backends",
    "add",
    "device",
    "devices",
    "dot",
    "kmeans",
    "knn",
    "last_stats",
    "load",
    "matmul",
    "merge",
    "normalize",
    "pairwise",
    "pool",
    "relu",
    "scale",
    "softmax",
    "topk",
]
