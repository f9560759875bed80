"""What is particular to OpenCL and WebGPU: their names, limits, failures and languages."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import nearmost as nm
import numpy as np
import pytest
from conftest import with_skips
from oracle import assert_close, assert_exact, assert_same_bits
from places import FOUND, found, is_slow, is_software

ROWS = np.random.default_rng(0).random((400, 20), "f4")
PORTABLE = [name for name in FOUND if name.startswith(("opencl", "webgpu"))]

SOURCES = {
    "opencl": """
        kernel void saxpy(global const float* x, global float* y, float a, int n) {
          const int i = get_global_id(0);
          if (i < n) y[i] += a * x[i] + OFFSET;
        }
        kernel void reverse(global long* values, local long* room) {
          room[get_local_id(0)] = values[get_local_id(0)];
          barrier(CLK_LOCAL_MEM_FENCE);
          values[get_local_id(0)] = room[get_local_size(0) - 1 - get_local_id(0)];
        }""",
    "webgpu": """
        override OFFSET: f32;
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        // @group(0) @binding(9) var<uniform> unused: f32;
        @binding(5) @group(0) var<uniform> n: i32;
        @group(0) @binding(1) var<storage, read_write> y: /* /* in place */ */ array<f32>;
        @group(0) @binding(2) var<uniform> a: f32;
        @compute @workgroup_size(64)
        fn saxpy(@builtin(global_invocation_id) id: vec3<u32>) {
          if (i32(id.x) < n && arrayLength(&x) == 1000u) { y[id.x] += a * x[id.x] + OFFSET; }
        }""",
}


@pytest.fixture(params=with_skips(PORTABLE, ["opencl", "webgpu"]))
def portable(request):
    return request.param


@pytest.fixture
def lavapipe():
    names = [name for name in PORTABLE if FOUND[name].model.startswith("llvmpipe")]
    return names[0] if names else pytest.skip("lavapipe is not installed")


def run_python(code, is_quiet=True, **environment):
    done = subprocess.run(
        [sys.executable, "-c", "import nearmost as nm, numpy as np, os\n" + textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    assert not (is_quiet and done.stderr)
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("route", "backend"),
    [("vulkan", "webgpu"), ("metal", "webgpu"), ("rocm", "opencl"), ("oneapi", "opencl")],
)
def test_a_route_gives_a_device_or_says_what_it_needs(route, backend):
    marks = {"rocm": "AMD Accelerated", "oneapi": "Intel"}.get(route, route)
    if any(each.driver.startswith(marks) for each in FOUND.values()):
        assert nm.device(route).backend == backend
        assert nm.knn(ROWS, device=route).stats.device == nm.device(route).name
    else:
        with pytest.raises(nm.DeviceError, match=f"'{route}' is not available: .*; it needs"):
            nm.device(route)


def test_a_software_gpu_is_used_only_by_name():
    assert not is_software(nm.device("auto").name)
    assert not is_software(nm.recommend("knn", rows=10**7, dim=768).device)
    if all(map(is_slow, FOUND)):
        with pytest.raises(nm.DeviceError, match="device 'gpu' is not available"):
            nm.device("gpu")


def test_with_no_driver_the_cpu_works_and_the_reasons_are_given(tmp_path):
    nothing = str(tmp_path / "nothing")
    code = (
        "print(nm.knn([[1.0], [2.0]], k=1).ids.ravel(), *nm.absent_backends().items(), sep='\\n')"
    )
    names = ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "VK_DRIVER_FILES", "VK_ICD_FILENAMES")
    ids, *_, opencl, webgpu = run_python(code, **dict.fromkeys(names, nothing))
    assert ids == "[1 0]"
    assert "OpenCL" in opencl
    assert "Vulkan" in webgpu or "WebGPU" in webgpu


def test_every_step_runs_on_the_device(portable):
    rows = nm.asarray(ROWS, device=portable)
    graph = nm.GraphIndex(rows)
    for stats in (
        nm.knn(rows, path="sieve").stats,
        graph.stats,
        graph.search(rows, ef=20).stats,
        graph.within(rows, 0.5).stats,
        nm.kmeans(rows, 5).stats,
    ):
        assert (stats.device, stats.fallback, stats.upload_seconds) == (portable, "", 0)


def test_without_float64_such_input_is_refused_and_the_rest_is_as_accurate(portable):
    narrow = f"{portable}/no_f64"
    wide = ROWS.astype("f8")
    for call in (nm.knn, nm.ExactIndex, nm.GraphIndex, nm.pairwise, nm.normalize):
        with pytest.raises(nm.DeviceError, match="has no float64; convert"):
            call(wide, device=narrow)
    for call in (nm.knn, nm.pairwise, nm.add, nm.dot):
        with pytest.raises(nm.DeviceError, match="has no float64"):
            call(ROWS, wide, device=narrow)
    with pytest.raises(nm.DeviceError, match="has no float64"):
        nm.kmeans(wide, 3, device=narrow)
    fit = nm.kmeans(wide, 3, device="cpu")
    with pytest.raises(nm.DeviceError, match="has no float64"):
        fit.predict(ROWS, device=narrow)
    far = ROWS + np.float32(1000)
    result = nm.knn(far, far[:50], metric="cosine", path="sieve", device=narrow)
    assert result.stats.variant == "no_f64"
    assert_exact(result, far, far[:50], "cosine")


def test_arrays_of_more_than_one_buffer(portable, rng):
    """lavapipe's buffers have 128 MiB. Rows of this width lie across their ends."""
    data = rng.standard_normal((46_000, 12), "f4") @ rng.standard_normal((12, 740), "f4")
    rows = nm.asarray(data, device=portable)
    np.testing.assert_array_equal(rows.numpy(), data)
    queries = data[45_338:45_350]
    assert_exact(nm.ExactIndex(rows, copy=False).search(queries, path="sieve"), data, queries)
    np.testing.assert_array_equal(nm.relu(rows).numpy(), data.clip(0))


def test_more_groups_than_one_axis_of_a_dispatch_has(portable):
    values = np.arange(70_000 * 128, dtype="f4").reshape(-1, 1)
    nm.copy(strided := np.empty((len(values), 2), "f4")[:, :1], nm.asarray(values, device=portable))
    np.testing.assert_array_equal(strided, values)
    bytes_ = nm.asarray(np.arange(70_000 * 128).astype("u1")[:, None], device=portable)
    assert_close(nm.topk(bytes_, 1)[0].numpy(), bytes_.numpy())


def test_an_array_goes_to_other_libraries_through_the_host(portable):
    array = nm.asarray(ROWS, device=portable)
    np.testing.assert_array_equal(np.from_dlpack(array), ROWS)
    with pytest.raises(BufferError, match="only by a copy"):
        array.__dlpack__(copy=False)
    for other in FOUND:
        np.testing.assert_array_equal(nm.asarray(array, device=other).numpy(), ROWS)
        np.testing.assert_array_equal(
            nm.asarray(nm.asarray(ROWS, device=other), device=portable), ROWS
        )
        assert_same_bits([nm.relu(array, device=other).numpy()], [ROWS])


def test_a_forked_child_gets_an_error_and_keeps_the_cpu(portable):
    assert run_python(f"""
        import warnings; warnings.simplefilter("ignore")
        array = nm.asarray([1.0], device="{portable}")
        if os.fork() == 0:
            try:
                array.numpy()
            except nm.DeviceError as error:
                print("forked" in str(error), nm.relu([2.0])[0], flush=True)
            os._exit(0)
        os.wait()
        print(array.numpy()[0])
    """) == ["True 2.0", "1.0"]


@pytest.mark.parametrize("place", ["submit", "wait"])
def test_a_lost_device_is_an_error(lavapipe, tmp_path, place):
    library, manifest = tmp_path / "losing.so", tmp_path / "losing.json"
    source = Path(__file__).with_name("losing_driver.cpp")
    subprocess.run(["c++", "-std=c++23", "-shared", "-fPIC", source, "-o", library], check=True)
    driver = {"library_path": str(library), "api_version": "1.3.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    code = f"""
        rows = nm.asarray(np.ones((300_000, 8), "f4"), device="webgpu")
        os.environ["LOST_IN"] = "{place}"
        for _ in range(2):
            try:
                nm.relu(rows).numpy()
            except nm.DeviceError as error:
                print("was lost" in str(error))
        del rows
        print(nm.relu([2.0])[0])
    """
    assert run_python(code, False, VK_DRIVER_FILES=str(manifest)) == ["True", "True", "2.0"]


@pytest.mark.parametrize("policy", ["conservative", "adaptive"])
def test_loops_that_lavapipe_ends_early_give_an_error_and_no_wrong_answer(lavapipe, policy):
    memory = nm.device(lavapipe).memory
    memory.policy = policy
    results = [(np.arange(70_000.0)[None], np.arange(70_000)[None])]
    try:
        assert nm.merge(results, 70_000, device=lavapipe).ids.tolist() == results[0][1].tolist()
    except nm.DeviceError as error:
        assert "65,535 turns" in str(error)  # noqa: PT017 (a later lavapipe may have no limit)
    finally:
        memory.policy = "adaptive"
    assert_exact(nm.knn(ROWS, ROWS, device=lavapipe), ROWS, ROWS)


@pytest.fixture
def compile(portable):
    backend = found(portable).backend
    option = {"opencl": "-DOFFSET=1", "webgpu": "OFFSET=1"}[backend]
    return lambda name: nm.device(portable).compile(SOURCES[backend], name, options=[option])


def test_a_users_kernel(portable, compile):
    x, y = (nm.asarray(np.arange(1000, dtype="f4"), device=portable) for _ in range(2))
    stream = nm.device(portable).stream()
    compile("saxpy")(nm.scale(x, 2), y, 1, 999, grid=16, block=64, stream=stream)
    assert y.numpy().tolist() == [*range(1, 2998, 3), 999]
    assert compile("saxpy").parameters in (
        ["float*", "float*", "float", "int"],
        ["array<f32>", "array<f32>", "f32", "i32"],
    )
    assert "saxpy" in nm.device(portable).kernels()["saxpy"].source
    if portable.startswith("opencl"):
        values = nm.asarray(np.arange(64), device=portable)
        compile("reverse")(values, grid=1, block=64, shared=512)
        assert values.numpy().tolist() == list(range(63, -1, -1))


def test_mistakes_in_a_users_kernel_are_errors(portable, compile):
    with pytest.raises(nm.CompileError, match="oops"):
        nm.device(portable).compile("oops", "f")
    with pytest.raises(nm.CompileError, match="missing"):
        compile("missing")
    saxpy, x, y = compile("saxpy"), nm.empty(4, device=portable), nm.empty(4, device=portable)
    mistakes = [
        ((x, y, 1), {}, TypeError, "takes 4 arguments"),
        ((x, np.ones(4, "f4"), 1, 4), {}, ValueError, "an array on cpu"),
        ((x, nm.empty(4, "i4", device=portable), 1, 4), {}, TypeError, "an array of int32"),
        ((x, y, 1, 2**40), {}, ValueError, "does not fit"),
        ((x, y, 1, 4), {"block": 1 << 20}, ValueError, "block is"),
    ]
    if portable.startswith("webgpu"):
        mistakes += [
            ((x, x, 1, 4), {}, ValueError, "are one array"),
            ((x, y, 1, 4), {"block": 32}, ValueError, r"says \(64, 1, 1\)"),
        ]
    for arguments, shape, error, text in mistakes:
        with pytest.raises(error, match=text):
            saxpy(*arguments, **({"grid": 1, "block": 64} | shape))
    assert_exact(nm.knn(ROWS, ROWS, device=portable), ROWS, ROWS)


def test_the_least_float32s_are_not_taken_for_zero(portable, rng):
    tiny = (rng.integers(-(2**20), 2**20, (40, 300)) * 2.0**-149).astype("f4")
    wide = tiny.astype("f8")
    np.testing.assert_array_equal(nm.relu(tiny, device=portable), tiny.clip(0))
    np.testing.assert_array_equal(nm.add(tiny, tiny[::-1], device=portable), tiny + tiny[::-1])
    np.testing.assert_array_equal(nm.topk(tiny, 5, device=portable)[0], -np.sort(-tiny)[:, :5])
    units = wide / np.linalg.norm(wide, axis=1, keepdims=True)
    np.testing.assert_allclose(nm.normalize(tiny, device=portable), units, 1e-5)
    large = np.full_like(tiny, 1e30)
    np.testing.assert_allclose(
        nm.dot(abs(tiny), large, device=portable), abs(wide).sum(1) * 1e30, 1e-5
    )
    np.testing.assert_allclose(
        nm.matmul(abs(tiny), large.T, device=portable), abs(wide) @ large.T, 1e-5
    )
    from_zero = nm.pairwise(0 * tiny, tiny, metric="manhattan", device=portable)
    np.testing.assert_allclose(from_zero[0], abs(wide).sum(1), 1e-5)
    for metric in ("euclidean", "manhattan", "chebyshev", "hamming"):
        assert_same_bits(
            *(nm.knn(tiny, metric=metric, path="direct", device=d) for d in (portable, "cpu"))
        )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_what_follows_a_narrow_row_is_not_read(portable, dtype):
    for width in (1, 2, 3, 5, 9, 15):
        rows = nm.asarray(np.ones((40, width), dtype), device=portable)
        assert nm.dot(rows, rows).numpy().tolist() == [width] * 40
