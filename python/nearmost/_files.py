"""Opening index files."""

import os

from nearmost import _core
from nearmost._arguments import flag, path_like, text
from nearmost._call import Call, ProgressLike
from nearmost._device_name import DeviceLike
from nearmost._graph import GraphIndex
from nearmost._index import ExactIndex


def load(
    path: str | os.PathLike[str],
    *,
    mmap: bool = False,
    verify: bool | None = None,
    metric: str | None = None,
    device: DeviceLike = None,
    progress: ProgressLike = None,
) -> ExactIndex | GraphIndex:
    """Opens an index that nearmost, hnswlib or FAISS (Flat, HNSWFlat, IDMap) saved.

    Args:
        mmap: Searches one of nearmost's files where it is, on the CPU unless `device` names a
            GPU. The file must then not be changed, though it may be replaced, as `save` does.
        verify: Whether the arrays' checksums are verified now. By default they are unless `mmap`
            is set.
        metric: The space of an hnswlib file, which does not record it: "l2", "ip" or "cosine".
    """
    call = Call()
    arguments = (
        path_like(path),
        flag("mmap", mmap),
        None if verify is None else flag("verify", verify),
        "" if metric is None else text("metric", metric),
    )
    index = call.run(_core.load, arguments, device, progress)
    if isinstance(index, _core.GraphIndex):
        return object.__new__(GraphIndex)._hold(index, call.home)
    return object.__new__(ExactIndex)._hold(index, call.home)
