"""Runs a test on every device (`device`), or on every set of kernels of each (`variant`)."""

import gc
import os

import nearmost as nm
import numpy as np
import pytest
from places import FOUND, is_slow, is_software

ABSENT = nm.absent_backends()
# They run on any machine, through PoCL and lavapipe.
NEEDED_IN_CI = ("opencl", "webgpu")


def pytest_addoption(parser):
    parser.addoption("--everything", action="store_true", help="skip nothing for being slow")


def pytest_collection_modifyitems(config, items):
    """A software GPU takes minutes over large inputs, and over float64 in integers."""
    for item in [] if config.getoption("--everything") else items:
        given = item.callspec.params if hasattr(item, "callspec") else {}
        name = given.get("device") or given.get("variant") or ""
        if name.split("/")[0] not in FOUND or not is_software(name):
            continue
        is_left_out = name.endswith("no_f64") and not item.path.match("test_hard_cases.py")
        is_left_out |= name.startswith("webgpu") and bool(item.get_closest_marker("long"))
        if is_left_out or item.get_closest_marker("large"):
            item.add_marker(pytest.mark.skip("slow on a software GPU; --everything runs it"))


def pytest_configure():
    missing = {name: ABSENT[name] for name in NEEDED_IN_CI if name in ABSENT}
    if missing and os.environ.get("CI"):
        raise pytest.UsageError(f"CI needs these back ends: {missing}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except nm.DeviceError as error:
        if "has no float64" in str(error):
            pytest.skip(str(error))
        raise


def with_skips(names, backends=ABSENT):
    """A test also stands, skipped with the reason, for each of these back ends that is absent."""
    return names + [
        pytest.param(name, marks=pytest.mark.skip(reason=f"no {name} device: {ABSENT[name]}"))
        for name in backends
        if name in ABSENT
    ]


# PoCL takes long to compile, and WebGPU's no_f64 is the same arithmetic.
VARIANTS = [
    f"{name}/{variant}"
    for name, each in FOUND.items()
    for variant in each.variants[: 1 if each.backend == "opencl" and is_slow(name) else None]
]


@pytest.fixture(params=with_skips([*FOUND]), scope="session")
def device(request):
    return request.param


@pytest.fixture(params=with_skips(VARIANTS), scope="session")
def variant(request):
    return request.param


@pytest.fixture(params=with_skips([*FOUND][1:]), scope="session")
def gpu(request):
    return request.param


@pytest.fixture(params=with_skips([n for n in FOUND if not is_slow(n)], ["cuda"]), scope="session")
def real_gpu(request):
    return request.param


@pytest.fixture(params=with_skips([n for n in FOUND if "cuda" in n], ["cuda"]), scope="session")
def cuda(request):
    return request.param


@pytest.fixture(params=[n for n in FOUND if n.startswith(("cpu", "cuda"))], scope="session")
def native(request):
    """A device that other libraries' arrays can be on."""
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
def memory(device):
    memory = nm.device(device).memory
    gc.collect()
    yield memory
    memory.limit, memory.policy = None, "adaptive"


@pytest.fixture
def rng():
    return np.random.default_rng(0)
