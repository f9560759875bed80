"""A GPU of which PyTorch holds nearly all memory. Nothing else may use it meanwhile."""

import time

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_same_bits

torch = pytest.importorskip("torch")


@pytest.fixture
def leave_free(cuda):
    held = []

    def leave(mebibytes):
        free = torch.cuda.mem_get_info(cuda)[0]
        held.append(torch.empty(free - (mebibytes << 20), dtype=torch.uint8, device=cuda))

    torch.cuda.empty_cache()
    nm.device(cuda).memory.trim()
    yield leave
    held.clear()
    torch.cuda.empty_cache()


def test_a_job_fits_itself_to_what_is_left_or_goes_to_the_cpu(cuda, leave_free, rng):
    data = rng.random((1_000_000, 128), "f4")
    small, queries = data[:100_000], data[:20_000]
    expected = [nm.knn(rows, queries, device=cuda) for rows in (small, data)]
    tensor = torch.from_numpy(data).to(cuda)
    nm.device(cuda).memory.trim()
    leave_free(200)
    before = nm.device(cuda).memory.stats().in_use

    assert_same_bits(nm.knn(small, queries, device=cuda), expected[0])
    with pytest.raises(nm.DeviceError, match="out of memory"):
        nm.knn(data, queries, device=cuda)
    with pytest.warns(RuntimeWarning, match="so the CPU was used") as warnings:
        result = nm.knn(data, queries)
    assert (len(warnings), result.stats.device) == (1, "cpu")
    np.testing.assert_array_equal(result.ids, expected[1].ids)
    assert_same_bits(nm.knn(small, queries, device=cuda), expected[0])

    nm.device(cuda).memory.trim()
    leave_free(60)
    with pytest.warns(RuntimeWarning, match="so the CPU was used"):
        np.testing.assert_array_equal(nm.knn(tensor, queries).ids, expected[1].ids)
    assert nm.device(cuda).memory.stats().in_use == before


def test_the_cache_shrinks_when_the_gpu_fills_up(cuda, leave_free):
    memory = nm.device(cuda).memory
    size = nm.device(cuda).total_memory // 32
    time.sleep(0.15)
    nm.empty(size, "u1", device=cuda)
    assert memory.stats().cached >= size
    leave_free(100)
    time.sleep(0.15)
    nm.knn([[1.0]], device=cuda)
    assert memory.stats().cached < size // 2
    torch.empty(size // 2, dtype=torch.uint8, device=cuda)
