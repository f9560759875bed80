from collections.abc import Callable
from typing import Any

class DeviceError(RuntimeError): ...
class CompileError(ValueError): ...
class FormatError(ValueError): ...

class View:
    def __init__(self, array: Any, name: str, bfloat16: bool = False) -> None: ...

class CallOptions:
    def __init__(
        self,
        device: str,
        stream: int,
        stream_device: int,
        progress: Callable[[int, int], object] | None,
        allocate: Callable[[list[int], str], View],
        wait: bool,
    ) -> None: ...

class Stats:
    def fields(
        self,
    ) -> tuple[str, str, str, float, float, float, int, int, str, int, int, int, bool, int]: ...

class DeviceInfo:
    name: str
    backend: str
    vendor: str
    model: str
    driver: str
    compute_units: int
    total_memory: int
    free_memory: int
    features: list[str]
    variants: list[str]

class AbsentBackend:
    backend: str
    reason: str

class Scope:
    def enter(self, device: str, threads: int | None) -> None: ...
    def leave(self) -> None: ...

class DeviceMemory:
    def __init__(self, device: str, /) -> None: ...
    def limit(self) -> int | None: ...
    def set_limit(self, bytes: int | None) -> None: ...
    def policy(self) -> str: ...
    def set_policy(self, name: str, /) -> None: ...
    def stats(self) -> tuple[int, int, int, float, int, int, int, int, float, float]: ...
    def trim(self) -> None: ...

class Array:
    shape: list[int]
    dtype: str
    nbytes: int
    device: str
    def view(self) -> View: ...
    def exporter(self) -> Any: ...

class Event:
    def is_done(self) -> bool: ...
    def synchronize(self) -> None: ...
    def seconds_since(self, earlier: Event) -> float: ...

class Stream:
    device: str
    handle: int
    gpu: int
    def __init__(self, device: str, /) -> None: ...
    def synchronize(self) -> None: ...
    def record(self) -> Event: ...
    def wait(self, event: Event, /) -> None: ...

class Kernel:
    name: str
    source: str
    is_built_in: bool
    parameters: list[str]

class Index:
    size: int
    width: int
    dtype: str
    metric: str
    device: str
    memory_bytes: int
    stats: Stats
    def contains(self, id: int, /) -> bool: ...

class ExactIndex(Index): ...
class GraphIndex(Index): ...

class KMeansOptions:
    def __init__(self, *settings: Any) -> None: ...

class KMeansShard:
    def __init__(
        self, rows: View, weights: View | None, first_row: int, k: int, device: str
    ) -> None: ...
    def take(self, step: bytes, /) -> bytes: ...
    def label(self, step: bytes, labels: View, distances: View, /) -> None: ...
    @staticmethod
    def join(replies: list[bytes], /) -> bytes: ...

# Each takes the call's options, its views, and then its other arguments.
asarray: Callable[..., Array]
empty: Callable[..., Array]
copy: Callable[..., None]
launch: Callable[..., None]
knn: Callable[..., Stats]
merge: Callable[..., Stats]
build_index: Callable[..., ExactIndex]
search: Callable[..., Stats]
within: Callable[..., Stats]
add_rows: Callable[..., None]
remove: Callable[..., int]
get: Callable[..., None]
list_ids: Callable[..., None]
list_groups: Callable[..., bool]
copy_index: Callable[..., Index]
save: Callable[..., None]
load: Callable[..., Index]
to_bytes: Callable[..., bytes]
from_bytes: Callable[..., Index]
build_graph: Callable[..., GraphIndex]
graph_from_csr: Callable[..., GraphIndex]
search_graph: Callable[..., Stats]
calibrate: Callable[..., None]
kmeans: Callable[..., tuple[tuple[list[float], list[int], list[bool]], str, Stats]]
kmeans_over_shards: Callable[..., tuple[float, int, bool, str, Stats]]
predict: Callable[..., None]
add: Callable[..., None]
dot: Callable[..., None]
matmul: Callable[..., None]
normalize: Callable[..., None]
pairwise: Callable[..., None]
pool: Callable[..., None]
relu: Callable[..., None]
scale: Callable[..., None]
softmax: Callable[..., None]
topk: Callable[..., None]

def last_stats() -> Stats: ...
def devices() -> list[DeviceInfo]: ...
def device(name: str, prefer: str, /) -> DeviceInfo: ...
def default_device() -> str: ...
def set_default_device(name: str, /) -> None: ...
def recommend(*workload: Any) -> tuple[str, list[tuple[str, float]], str]: ...
def synchronize(device: str, /) -> None: ...
def compile(device: str, source: str, name: str, options: list[str], /) -> Kernel: ...
def kernels(device: str, /) -> list[Kernel]: ...
def absent_backends() -> list[AbsentBackend]: ...
