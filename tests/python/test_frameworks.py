"""Arrays of other libraries go in as they are, and results come back in kind."""

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact, assert_same_bits


@pytest.fixture
def rows(rng):
    return rng.standard_normal((2000, 24), np.float32)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_fits_and_graphs_stay_on_the_gpu(cuda, rng):
    torch = pytest.importorskip("torch")
    host = rng.standard_normal((3000, 40), np.float32)
    data = torch.from_numpy(host).to(cuda)
    fit = nm.kmeans(data, 20, weights=data[:, 0].abs(), init=host[:20])
    assert fit.centers.device == fit.labels.device == data.device
    np.testing.assert_array_equal(fit.predict(host), fit.labels.cpu())
    for index in (graph := nm.GraphIndex(data), graph.to("cpu")):
        ids = index.search(data[:50], 1, ef=64, entry=torch.arange(50, device=cuda)).ids
        assert (ids.device, ids.ravel().tolist()) == (data.device, list(range(50)))


def test_lists_and_bare_dlpack_give_numpy(device, rows):
    expected = nm.knn(rows, rows[:9], device=device)
    assert_same_bits(nm.knn(OnlyDLPack(rows), OnlyDLPack(rows[:9]), device=device), expected)
    assert_exact(nm.knn(rows.tolist(), rows[:9].tolist(), device=device), rows, rows[:9])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax(native, rows, dtype):
    jax = pytest.importorskip("jax")
    where = jax.devices("cpu" if native == "cpu" else None)[0]
    data = jax.device_put(rows, where).astype(dtype)
    result = nm.knn(data, data[:9])
    assert all(isinstance(part, jax.Array) and part.device == where for part in result)
    assert result.stats.device == ("cpu" if where.platform == "cpu" else native)
    assert_exact((result.distances, np.asarray(result.ids, np.int64)), data, data[:9])


def test_a_result_that_jax_would_round_is_an_error(rows):
    jax = pytest.importorskip("jax")
    with pytest.raises(ValueError, match="jax_enable_x64"):
        nm.knn(rows.astype(float), jax.numpy.ones(24))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64", "int32", "bool"])
def test_torch(native, rows, dtype, path):
    torch = pytest.importorskip("torch")
    data = torch.tensor(rows * 4, device=native).round().to(getattr(torch, dtype))
    for view in (data, data[:, 1:], data[:, ::2], data.T.contiguous().T, data[::2]):
        view = view.requires_grad_(view.is_floating_point()) if view is data else view
        exclude = torch.arange(9, device=native, dtype=torch.int32)[:, None]
        result = nm.knn(view, view[:9], exclude=exclude, path=path)
        assert all(part.device == data.device and not part.requires_grad for part in result)
        assert (result.stats.device, result.stats.upload_seconds) == (native, 0)
        plain = view.detach().double().cpu()
        assert_exact([part.cpu() for part in result], plain, plain[:9], exclude=range(9))


def test_results_follow_the_queries_across_devices(cuda, rows):
    torch = pytest.importorskip("torch")
    on_gpu = torch.tensor(rows, device=cuda)
    for device in ("cpu", torch.device(cuda)):
        expected = nm.knn(rows[:, ::2], rows[:9, ::2], device=device)
        assert_same_bits(nm.knn(on_gpu[:, ::2], rows[:9, ::2], device=device), expected)
        result = nm.knn(rows[:, ::2], on_gpu[:9, ::2], device=device)
        assert result.ids.device == on_gpu.device
        assert_same_bits([part.cpu().numpy() for part in result], expected)
    assert nm.ExactIndex(on_gpu).search(k=2).ids.device == on_gpu.device


def test_a_borrowed_gpu_tensor_is_not_copied(cuda, rows):
    torch = pytest.importorskip("torch")
    index = nm.ExactIndex(torch.tensor(rows, device=cuda), copy=False)
    assert index.memory_bytes < rows.nbytes
    torch.full((2000, 24), 7.0, device=cuda)  # would reuse the tensor's memory, were it freed
    assert_exact(index.search(rows[:9]), rows, rows[:9])


def test_a_tensor_still_being_written_on_a_side_stream(cuda, rows):
    torch = pytest.importorskip("torch")
    finished = torch.tensor(rows, device=cuda)
    data = torch.zeros_like(finished)
    nm.knn(finished, finished[:9])  # loading kernels would wait for the device, and hide the fault
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        data.copy_(finished)
        result = nm.knn(data, data[:9])
    assert_exact([part.cpu() for part in result], rows, rows[:9])


def test_cupy(cuda, rows):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        data = cupy.asarray(rows)
        for piece in (np.s_[:], np.s_[::-1], np.s_[:, ::2], np.s_[:, ::-1]):
            result = nm.knn(data[piece], data[piece][:9])
            assert all(isinstance(part, cupy.ndarray) for part in result)
            assert (result.stats.device, result.stats.upload_seconds) == (cuda, 0)
            assert_exact([part.get() for part in result], rows[piece], rows[piece][:9])


def test_the_operations_agree_with_torch_in_float64(native, rows):
    torch = pytest.importorskip("torch")
    x = torch.tensor(rows, device=native).reshape(10, 200, 24).transpose(0, 1)
    wide, flat = x.double(), x[:, 0]
    mask = x[..., 0] > -1
    functional = torch.nn.functional
    pairs = [
        (nm.relu(x), wide.relu()),
        (nm.add(x, x.half()), wide + x.half()),
        (nm.scale(x, 3), wide * 3),
        (nm.softmax(x), wide.softmax(-1)),
        (nm.normalize(x), functional.normalize(wide, dim=-1)),
        (nm.dot(x, x), (wide * wide).sum(-1)),
        (nm.matmul(flat, flat.T), wide[:, 0] @ wide[:, 0].T),
        (nm.pairwise(flat, metric="l1"), torch.cdist(wide[:, 0], wide[:, 0], p=1)),
        (nm.pool(x, mask.long()), (wide * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)),
        (nm.topk(x, 5)[0], wide.topk(5).values),
        (nm.softmax(x, out=x), wide.softmax(-1)),
    ]
    for result, truth in pairs[1:]:
        assert (result.device, result.dtype) == (x.device, torch.float32)
        torch.testing.assert_close(result.double(), truth, rtol=1e-5, atol=1e-5)
    assert (pairs[0][0] == pairs[0][1]).all()


def test_the_operations_refuse_a_recorded_gradient(native):
    torch = pytest.importorskip("torch")
    x = torch.ones(2, 3, device=native, requires_grad=True)
    for operation in (nm.relu, nm.pairwise, lambda x: nm.topk(x, 1)):
        with pytest.raises(ValueError, match="requires a gradient"):
            operation(x)
    with torch.no_grad():
        assert nm.scale(x, 2).tolist() == [[2] * 3] * 2


def test_an_operation_only_enqueues_and_is_timed_lazily(cuda):
    torch = pytest.importorskip("torch")
    x = torch.zeros(1 << 20, device=cuda)
    nm.scale(x, 2)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        out = torch.empty_like(x)
        torch.cuda._sleep(400_000_000)
        nm.scale(x.fill_(4), 2, out=out)
        assert not stream.query()
        assert 0 < nm.last_stats().compute_seconds < 0.1
        assert stream.query()
    assert (out == 8).all()


def test_operations_on_cupy_and_jax_arrays(cuda, rows):
    cupy, jax = pytest.importorskip("cupy"), pytest.importorskip("jax")
    x = cupy.asarray(rows)
    assert nm.relu(x, out=x) is x
    np.testing.assert_array_equal(nm.add(x, jax.numpy.asarray(rows)).get(), rows.clip(0) + rows)
    assert isinstance(nm.normalize(jax.numpy.asarray(rows)), jax.Array)
