"""Whitens rows with a kernel of one's own, and searches them without their leaving the GPU."""

import nearmost as nm
import numpy as np

SOURCE = """
__global__ void whiten(float* rows, const float* mean, const float* spread, long count, int width) {
  const long i = blockIdx.x * long{blockDim.x} + threadIdx.x;
  if (i < count) rows[i] = (rows[i] - mean[i % width]) / spread[i % width];
}
"""
THREADS = 256

host = np.random.default_rng(0).normal(5, np.arange(1, 65), (100_000, 64)).astype(np.float32)
gpu = nm.device("cuda")
whiten = gpu.compile(SOURCE, "whiten")
rows, mean, spread = (nm.asarray(array, device=gpu) for array in (host, host.mean(0), host.std(0)))

with gpu.stream() as stream:
    start = stream.record()
    whiten(rows, mean, spread, host.size, 64, grid=-(-host.size // THREADS), block=THREADS)
    whitened = stream.record()
    distances, ids = nm.knn(rows, k=3)

expected = nm.knn((host - host.mean(0)) / host.std(0), k=3)
print(f"{whiten!r} took {whitened.seconds_since(start) * 1e6:.0f} us")
agreement = (ids.numpy() == expected.ids).mean()
print(f"{agreement:.1%} of the neighbours are as with NumPy's whitening")
