"""Runs a test on every device (`device`), or on every set of kernels of each (`variant`)."""

import nearmost as nm
import numpy as np
import pytest

NO_GPU = pytest.mark.skip(reason=f"no GPU: {nm.absent_backends().get('cuda')}")
ABSENT = [pytest.param("cuda", marks=NO_GPU)] if "cuda" in nm.absent_backends() else []
DEVICES = [d.name for d in nm.devices()] + ABSENT
VARIANTS = [f"{d.name}/{variant}" for d in nm.devices() for variant in d.variants] + ABSENT


@pytest.fixture(params=DEVICES, scope="session")
def device(request):
    return request.param


@pytest.fixture(params=VARIANTS, scope="session")
def variant(request):
    return request.param


@pytest.fixture(params=DEVICES[1:], scope="session")
def gpu(request):
    return request.param


@pytest.fixture(params=["sieve", "direct", "exhaustive"])
def path(request):
    return request.param


@pytest.fixture(params=["euclidean", "sqeuclidean", "cosine", "dot"])
def metric(request):
    return request.param


@pytest.fixture(params=[nm.ExactIndex, nm.GraphIndex], ids=["exact", "graph"])
def kind(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
