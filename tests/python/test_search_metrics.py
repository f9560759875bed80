"""Exact search under the metrics that the sieve cannot bound."""

import nearmost as nm
import numpy as np
import pytest
from oracle import assert_exact, assert_same_bits
from strategies import METRICS, options_for, rows_for


@pytest.fixture(params=METRICS[4:])
def options(request):
    return options_for(request.param)


@pytest.mark.parametrize("width", [3, 37, 160])
def test_both_paths_are_exact(variant, options, width, rng):
    data, queries = (rows_for(options["metric"], rng, count, width) for count in (2000, 21))
    index = nm.ExactIndex(data, device=variant, **options)
    result = index.search(queries, 12)
    assert_exact(result, data, queries, **options)
    assert result.stats.path == "direct"
    assert result.stats.rows_measured < 21 * 1200
    assert_same_bits(
        result, nm.knn(data, queries, 12, path="exhaustive", device=variant, **options)
    )
    assert_same_bits([part[4] for part in result], index.search(queries[4], 12))


def test_self_exclusions_and_copies(device, options, rng):
    data = rows_for(options["metric"], rng, 900, 8)
    data[::2] = data[0]
    data[5] = data[7] = 0
    exclude = np.tile([2, 4], (900, 1))
    result = nm.knn(data, k=4, exclude=exclude, include_self=True, device=device, **options)
    assert not result.distances[:, 0].any()
    others = [part[:, 1:] for part in result]
    assert_exact(others, data, data, exclude=np.c_[exclude, np.arange(900)], **options)
    assert result.ids[0].tolist() == [0, 6, 8, 10]


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.uint8])
@pytest.mark.parametrize("metric", METRICS[4:9])
def test_other_types(device, metric, dtype, rng):
    data, queries = (
        rng.uniform(0, 9, (1500, 20)).astype(dtype),
        rng.integers(0, 9, (30, 20)).astype("f4"),
    )
    assert_exact(
        nm.knn(data, queries, device=device, **options_for(metric)),
        data,
        queries,
        **options_for(metric),
    )


def test_minkowski_with_large_and_small_differences(device):
    result = nm.knn(
        np.float32([[300, 300], [0.001, 0.001]]),
        np.float32([0, 0]),
        2,
        metric="minkowski",
        p=16,
        device=device,
    )
    np.testing.assert_allclose(result.distances, np.array([0.001, 300]) * 2 ** (1 / 16), rtol=2e-6)


@pytest.mark.parametrize("metric", METRICS[4:9])
def test_the_first_row_that_is_not_finite_is_named(device, metric, rng):
    good = rng.random((300, 9), np.float32)
    bad = good.copy()
    bad[[123, 200], 8] = np.nan
    for count in (1, 50):
        with pytest.raises(ValueError, match="row 123 of data"):
            nm.knn(bad, good[:count], device=device, **options_for(metric))
    with pytest.raises(ValueError, match="row 123 of queries"):
        nm.knn(good, bad, device=device, **options_for(metric))
