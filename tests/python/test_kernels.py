"""Users' kernels."""

import subprocess
import sys
from pathlib import Path

import nearmost as nm
import numpy as np
import pytest

SOURCE = """
extern "C" __global__ void saxpy(const float* x, float* __restrict__ y, float a, long n) {
  const long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
template <class T, int Step> __global__ void reverse(T* values, bool adds, unsigned char more) {
  extern __shared__ double room[];
  const int place = threadIdx.y * blockDim.x + threadIdx.x, count = blockDim.x * blockDim.y;
  room[place * Step] = values[place];
  __syncthreads();
  values[place] = room[(count - 1 - place) * Step] + (adds ? more + OFFSET : 0);
}
__global__ void nothing() {}
"""


@pytest.fixture
def compile(cuda):
    return lambda name: nm.device(cuda).compile(SOURCE, name, options=["-DOFFSET=1"])


def test_built_in_kernels_can_be_read(device):
    sieve = nm.device(device).kernels()["sieve"]
    assert "Queue::sieve(" in sieve.source
    with pytest.raises(TypeError, match="sieve is built in"):
        sieve(grid=1, block=1)
    with pytest.raises(nm.DeviceError, match="no language for kernels"):
        nm.device("cpu").compile(SOURCE, "saxpy")


def test_a_kernel_takes_arrays_and_numbers(cuda, compile):
    x, y = (nm.asarray(np.arange(1000, dtype="f4"), device=cuda) for _ in range(2))
    stream = nm.device(cuda).stream()
    compile("saxpy")(x, y, 2, np.int32(999), grid=(4,), block=(256,), stream=stream)
    stream.synchronize()
    assert y.numpy().tolist() == [*range(0, 2997, 3), 999]
    assert nm.device(cuda).kernels()["saxpy"].source == SOURCE
    assert compile("saxpy").parameters == ["float const*", "float*", "float", "long"]
    compile("nothing")(grid=(1, 2, 3), block=1)


def test_a_template_with_much_shared_memory(cuda, compile):
    values = nm.asarray(np.arange(64), device=cuda)
    compile("reverse<long, 128>")(values, True, 200, grid=1, block=(16, 4), shared=64 << 10)
    assert values.numpy().tolist() == list(range(264, 200, -1))


def test_a_kernel_runs_on_pytorchs_stream(cuda, compile):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream(cuda)):
        torch.cuda._sleep(50_000_000)
        x = torch.ones(256, device=cuda)
        compile("saxpy")(x, x, 0.5, 256, grid=1, block=256)
        assert (x == 1.5).all()


def test_mistakes_are_errors(cuda, compile):
    with pytest.raises(nm.CompileError, match=r'source.cu\(1\).*"oops" is undefined'):
        nm.device(cuda).compile("__global__ void f() { oops; }", "f")
    with pytest.raises(nm.CompileError, match="missing"):
        compile("missing")
    saxpy, x = compile("saxpy"), nm.empty(4, device=cuda)
    for arguments, shape, error, text in (
        ((x, x, 1), {}, TypeError, "takes 4 arguments but was given 3"),
        ((x, np.ones(4, "f4"), 1, 4), {}, ValueError, "an array on cpu"),
        ((x, nm.empty(4, "f8", device=cuda), 1, 4), {}, TypeError, "an array of float64"),
        ((x, x, 1, 4.0), {}, TypeError, "parameter 3 of saxpy is long"),
        ((x, x, 1, 4), {"block": 2048}, ValueError, r"block is \(2048,\)"),
        ((x, x, 1, 4), {"grid": ()}, ValueError, "grid is"),
        ((x, x, 1, 4), {"shared": 1 << 30}, ValueError, "shared is"),
    ):
        with pytest.raises(error, match=text):
            saxpy(*arguments, **({"grid": 1, "block": 4} | shape))
    nm.device(cuda).synchronize()


def test_the_example(cuda):
    example = Path(__file__).parents[2] / "examples" / "user_kernel.py"
    assert "100.0% of the neighbours" in subprocess.check_output(
        [sys.executable, example], text=True
    )
