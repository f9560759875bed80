"""Nearest-neighbour search and k-means on GPUs and CPUs: float64's answers at int8 speed."""

from nearmost._call import Stats, last_stats
from nearmost._cluster import KMeansFit, kmeans
from nearmost._core import DeviceError
from nearmost._devices import Device, absent_backends, device, devices
from nearmost._graph import GraphIndex
from nearmost._ops import add, dot, matmul, normalize, pairwise, pool, relu, scale, softmax, topk
from nearmost._search import ExactIndex, SearchResult, knn

__version__ = "0.1.0"

__all__ = [
    "Device",
    "DeviceError",
    "ExactIndex",
    "GraphIndex",
    "KMeansFit",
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
    "matmul",
    "normalize",
    "pairwise",
    "pool",
    "relu",
    "scale",
    "softmax",
    "topk",
]
