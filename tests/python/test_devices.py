"""Choosing devices; their memory, arrays and streams."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import nearmost as nm
import numpy as np
import pytest
from oracle import assert_close, assert_exact, assert_same_bits

ROWS = np.random.default_rng(0).random((300, 20), "f4")


def test_devices_are_chosen_by_name_back_end_or_preference(device):
    found = nm.device(device)
    assert found == nm.device(found) == pickle.loads(pickle.dumps(found))
    assert found.model in repr(found)
    for prefer in ("fastest", "most_memory", "most_compute", "low_power"):
        assert nm.device(found.backend, prefer=prefer).backend == found.backend
    with pytest.raises(ValueError, match="prefer 'cheapest' is unknown"):
        nm.device(prefer="cheapest")


def test_a_device_keeps_the_variant_that_was_asked_for():
    cpu, plain = nm.device("cpu"), nm.device("CPU/Portable")
    assert (str(cpu), cpu.variant, plain.name) == ("cpu", cpu.variants[0], "cpu")
    assert "portable kernels" in repr(plain)
    for same in (plain, nm.device(plain), pickle.loads(pickle.dumps(plain))):
        assert same == plain
        assert nm.knn(ROWS, device=same).stats.variant == "portable"
        with nm.using(same):
            assert nm.knn(ROWS).stats.variant == "portable"
    array = nm.asarray(ROWS, device=cpu)
    assert nm.asarray(array, device=plain) is array


def test_using_is_for_one_thread_and_the_default_for_all(device):
    nm.set_default_device(device)
    try:
        with nm.using("cpu/portable", threads=1), ThreadPoolExecutor() as pool:
            assert nm.knn(ROWS).stats.variant == "portable"
            assert nm.device("cpu").compute_units == 1
            assert pool.submit(nm.knn, ROWS).result().stats.variant != "portable"
            with pytest.raises(ValueError, match="threads is 0"), nm.using("auto", threads=0):
                pass
            assert nm.default_device() == "cpu/portable"
        assert nm.ExactIndex(ROWS).device == nm.empty(1).device == device
        assert (
            nm.knn(ROWS, device="auto").stats.device == nm.recommend("knn", rows=300, dim=20).device
        )
    finally:
        nm.set_default_device(None)


def test_scopes_may_end_in_any_order():
    before, first, second = nm.default_device(), nm.using("cpu"), nm.using("cpu/portable")
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert nm.default_device() == "cpu/portable"
    second.__exit__(None, None, None)
    assert nm.default_device() == before


@pytest.mark.parametrize(
    ("setting", "expected"), [("cpu/portable", "portable"), ("tpu", "NEARMOST_DEVICE is wrong")]
)
def test_the_environment_sets_the_default(setting, expected):
    code = "import nearmost as nm; print(nm.knn([[1.0]]).stats.variant)"
    environment = os.environ | {"NEARMOST_DEVICE": setting}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert expected in done.stdout + done.stderr


@pytest.mark.parametrize("operation", ["knn", "index", "kmeans", "pairwise", "pool"])
def test_a_recommendation_prices_every_device(operation):
    small, large = (nm.recommend(operation, rows=rows, dim=64) for rows in (10, 100_000))
    assert small.device == "cpu"
    others_count = not any(each.backend == "cuda" for each in nm.devices())
    priced = [each.name for each in nm.devices() if others_count or each.backend in ("cpu", "cuda")]
    assert list(large.seconds) == priced
    assert large.device == min(large.seconds, key=large.seconds.get)
    assert 0 < small.seconds["cpu"] < large.seconds["cpu"]
    assert f"{large.device} " in next(line for line in large.plan.splitlines() if "chosen" in line)
    with pytest.raises(ValueError, match="rows is -1"):
        nm.recommend(operation, rows=-1, dim=1)


@pytest.mark.parametrize("dtype", ["f4", "f2", "f8", "i1", "u2", "i8", "?", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 3), (5, 4, 3), (700_001, 3)])
def test_an_array_comes_back_as_it_went(device, rng, dtype, shape):
    host = rng.integers(0, 100, shape).astype(dtype).T
    array = nm.asarray(host, device=device)
    assert (array.shape, str(array.dtype), array.device) == (host.shape, host.dtype.name, device)
    assert nm.asarray(array) is array
    nm.copy(other := nm.empty(host.shape, dtype, device=device), array)
    for back in (other.numpy(), np.asarray(pickle.loads(pickle.dumps(array)))):
        np.testing.assert_array_equal(back, host.astype(back.dtype))


def test_calls_on_arrays_stay_on_their_device(device):
    rows = nm.asarray(ROWS, device=device)
    with nm.using("cpu"):  # where host arrays run
        result = nm.ExactIndex(rows).search(rows, 3)
    assert (type(result.ids), result.ids.device, result.stats.device) == (nm.Array, device, device)
    assert result.stats.upload_seconds == 0
    assert_exact(result, ROWS, ROWS)
    assert nm.kmeans(rows, 3).labels.shape == (300,)
    one = nm.asarray([0.0, 3.0], device=device)
    assert (float(nm.dot(one, one)), bool(nm.asarray([0.0], device=device))) == (9, False)
    nm.scale(rows, 2, out=rows)
    assert_close(np.from_dlpack(nm.asarray(rows, device="cpu")), 2 * ROWS)


def test_pytorch_shares_an_arrays_memory(native):
    torch = pytest.importorskip("torch")
    array = nm.asarray(ROWS, device=native)
    tensor = torch.from_dlpack(array)
    tensor += 1
    np.testing.assert_array_equal(array.numpy(), ROWS + 1)
    del array
    nm.copy(host := np.empty((20, 300), "f4").T, tensor)
    np.testing.assert_array_equal(host, ROWS + 1)


def test_copies_that_overlap_or_do_not_fit():
    values = np.arange(100_000.0)
    nm.copy(values[1:], values[:-1])
    np.testing.assert_array_equal(values[1:], np.arange(99_999.0))
    with pytest.raises(ValueError, match="they must be equal"):
        nm.copy(np.empty(3), np.empty(4))
    with pytest.raises(TypeError, match="float32 but source holds float64"):
        nm.copy(np.empty(3, "f4"), np.empty(3))
    with pytest.raises(ValueError, match="no length may be negative"):
        nm.empty((2, -1))
    with pytest.raises(TypeError, match="dtype is complex64"):
        nm.empty(2, "c8")


def test_an_event_orders_two_streams(device, rng):
    host = rng.random((600, 600), "f4")
    first, second = nm.device(device).stream(), nm.device(device).stream()
    array, copied = nm.asarray(host, device=device), nm.empty(host.shape, device=device)
    start = first.record()
    with first:
        for _ in range(200):
            nm.scale(array, -1, out=array)
        nm.scale(array, 2, out=array)
    second.wait(end := first.record())
    nm.copy(copied, array, stream=second)
    second.synchronize()
    assert end.is_done()
    assert end.seconds_since(start) > 0
    np.testing.assert_array_equal(copied.numpy(), 2 * host)


def test_an_operation_on_one_stream_does_not_wait_for_another(cuda):
    busy, other = nm.device(cuda).stream(), nm.device(cuda).stream()
    source = "__global__ void spin(long n) { for (long t = clock64(); clock64() - t < n;); }"
    spin, array = nm.device(cuda).compile(source, "spin"), nm.asarray(ROWS, device=cuda)
    nm.relu(array)
    spin(10**9, grid=1, block=1, stream=busy)
    with other:
        result = nm.relu(array)
        np.testing.assert_array_equal(result.numpy(), ROWS)
    assert not busy.record().is_done()


def test_the_pool_counts_and_follows_its_policy(device, memory):
    for policy, keeps in (("aggressive", True), ("conservative", False), ("adaptive", True)):
        memory.policy = policy
        memory.trim()
        before = memory.stats()
        array = nm.empty(128 << 20, "u1", device=device)
        assert memory.stats().in_use == before.in_use + array.nbytes <= memory.stats().peak
        del array
        assert (memory.stats().cached - before.cached >= 96 << 20) == keeps
    memory.trim()
    assert memory.stats().cached <= before.cached
    with pytest.raises(ValueError, match="policy 'lazy' is unknown"):
        memory.policy = "lazy"


@pytest.mark.long
def test_a_device_works_again_after_its_limit_is_hit(device, memory, rng):
    data = rng.random((20_000, 32), "f4")
    expected = nm.knn(data, device=device)
    memory.limit = memory.stats().in_use + (1 << 20)
    with pytest.raises(nm.DeviceError, match="would pass its limit"):
        nm.asarray(data, device=device)
    memory.limit += 15 << 20
    assert_same_bits(nm.knn(data, device=device), expected)
    assert memory.stats().in_use == memory.limit - (16 << 20)


@pytest.mark.large
def test_ten_thousand_mixed_calls_leave_memory_flat(device, memory, rng):
    index = nm.ExactIndex(ROWS, device=device)
    calls = [
        lambda count: nm.knn(ROWS, ROWS[:count], device=device),
        lambda count: index.search(ROWS[:count], path="sieve"),
        lambda count: nm.pairwise(ROWS[:count], device=device),
        lambda count: nm.kmeans(ROWS[: count + 3], 3, max_iter=1, device=device),
        lambda count: nm.normalize(nm.asarray(ROWS[:count], device=device)),
    ]
    marks = []
    for total in (1000, 10_000):
        for turn, count in enumerate(rng.integers(1, 60, total)):
            calls[turn % len(calls)](count)
        marks.append(memory.stats())
    before, after = marks
    assert after.in_use == before.in_use
    assert after.cached <= before.cached + (1 << 20)
    assert after.hits - before.hits > 0.99 * (after.allocations - before.allocations) > 0


def test_transfers_are_counted(gpu):
    memory = nm.device(gpu).memory
    before = memory.stats()
    nm.asarray(np.ones(5 << 20, "u1"), device=gpu).numpy()
    after = memory.stats()
    assert after.uploaded - before.uploaded == after.downloaded - before.downloaded == 5 << 20
    assert min(after.upload_bandwidth, after.download_bandwidth) > 0


def test_rows_that_are_searched_as_they_arrive(real_gpu, rng):
    data = rng.random((800_000, 128), "f4")
    expected = nm.knn(nm.asarray(data, device=real_gpu), data[::40])
    assert_same_bits(nm.knn(data, data[::40], device=real_gpu), expected)
    data[700_000, 5] = np.nan
    with pytest.raises(ValueError, match="row 700000 of data"):
        nm.knn(data, data[:2000], device=real_gpu)
