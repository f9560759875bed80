"""Nearest-neighbour search and k-means on GPUs and CPUs: float64's answers at int8 speed."""

from nearmost._arrays import Array, asarray, copy, empty
from nearmost._call import Stats, last_stats
from nearmost._cluster import KMeansFit, kmeans
from nearmost._core import CompileError, DeviceError, Event, FormatError
from nearmost._devices import (
    Device,
    Recommendation,
    absent_backends,
    default_device,
    device,
    devices,
    recommend,
    set_default_device,
    using,
)
from nearmost._files import load
from nearmost._graph import GraphIndex
from nearmost._index import ExactIndex
from nearmost._kernels import Kernel
from nearmost._memory import MemoryStats
from nearmost._ops import add, dot, matmul, normalize, pairwise, pool, relu, scale, softmax, topk
from nearmost._readers import read, read_dataset
from nearmost._readers.dataset import Dataset
from nearmost._results import RangeResult, SearchResult
from nearmost._search import knn, merge
from nearmost._streams import Stream

__version__ = "0.1.0"

__all__ = [
    "Array",
    "CompileError",
    "Dataset",
    "Device",
    "DeviceError",
    "Event",
    "ExactIndex",
    "FormatError",
    "GraphIndex",
    "KMeansFit",
    "Kernel",
    "MemoryStats",
    "RangeResult",
    "Recommendation",
    "SearchResult",
    "Stats",
    "Stream",
    "absent_backends",
    "add",
    "asarray",
    "copy",
    "default_device",
    "device",
    "devices",
    "dot",
    "empty",
    "kmeans",
    "knn",
    "last_stats",
    "load",
    "matmul",
    "merge",
    "normalize",
    "pairwise",
    "pool",
    "read",
    "read_dataset",
    "recommend",
    "relu",
    "scale",
    "set_default_device",
    "softmax",
    "topk",
    "using",
]
