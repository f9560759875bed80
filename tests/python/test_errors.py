"""Bad input gets an error that names the argument, the value and the remedy."""

import nearmost as nm
import numpy as np
import pytest
import scipy.sparse

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"data": None}, TypeError, "data is None"),
        ({"data": ROWS[0]}, ValueError, r"data has shape \(3,\); pass \[rows, width\]"),
        ({"data": ROWS[None]}, ValueError, r"data has shape \(1, 4, 3\)"),
        ({"data": ROWS[:, :0]}, ValueError, "width of at least 1"),
        ({"data": [[1, 2], [3]]}, ValueError, "data is not an array of rows of one length"),
        ({"data": [["a"]]}, TypeError, "data holds str"),
        ({"data": ROWS.astype(complex)}, TypeError, "data holds complex128"),
        ({"data": scipy.sparse.eye(3)}, TypeError, "data is a sparse matrix"),
        ({"data": np.ma.masked_equal(ROWS, 4)}, ValueError, "data has masked values"),
        ({"data": np.array([[0], [2**53 + 1]])}, ValueError, r"row 1 of data .* beyond 2\^53"),
        ({"data": [[0.5, 2**53 + 1]]}, ValueError, "data has the integer 9007199254740993"),
        ({"queries": [2**70, 0, 0]}, ValueError, r"queries has the integer .* beyond 2\^53"),
        ({"queries": ROWS[:, :2]}, ValueError, r"shape \(4, 2\) but data has shape \(4, 3\)"),
        ({"queries": ROWS[None]}, ValueError, r"queries has shape \(1, 4, 3\)"),
        ({"queries": 5}, ValueError, r"queries has shape \(\)"),
        ({"k": 0}, ValueError, "k is 0"),
        ({"k": np.array([1, 2])}, TypeError, "k is array"),
        ({"k": 2.0}, TypeError, "k is 2.0"),
        ({"k": 2**62}, ValueError, "too large for any memory"),
        ({"k": 2**64}, ValueError, "fits 64 bits"),
        ({"metric": "taxi"}, ValueError, "metric 'taxi' is unknown; use euclidean"),
        ({"p": 3}, ValueError, "only minkowski takes p"),
        ({"metric": "minkowski", "p": 0.5}, ValueError, "p is 0.5"),
        ({"metric": "l1", "path": "sieve"}, ValueError, "cannot bound manhattan"),
        ({"metric": "bit_hamming"}, TypeError, "data holds float32 .* numpy.packbits"),
        ({"metric": "jaccard", "queries": -ROWS}, ValueError, "row 0 of queries has a negative"),
        ({"metric": 2}, TypeError, "metric is 2"),
        ({"path": "fast"}, ValueError, "path 'fast' is unknown"),
        ({"exclude": [0, 1, 2, 3]}, ValueError, r"exclude has shape \(4,\); pass \(4, m\)"),
        ({"exclude": ROWS}, TypeError, "exclude holds float32"),
        ({"exclude": ROWS > 0}, TypeError, "exclude holds bool"),
        ({"exclude": np.full((4, 1), 2**63, np.uint64)}, ValueError, "row 0 of exclude"),
        ({"queries": ROWS, "include_self": True}, ValueError, "include_self is set"),
        ({"include_self": "no"}, TypeError, "include_self is 'no'"),
        ({"progress": 3}, TypeError, "progress is 3"),
        ({"device": "tpu"}, ValueError, "device 'tpu' is unknown"),
        ({"device": 0}, TypeError, "device is 0"),
        ({"device": "cuda:99"}, nm.DeviceError, "device 'cuda:99' is not available: ."),
        ({"device": "cpu/z80"}, nm.DeviceError, "variants of cpu here are .*portable"),
    ],
)
def test_bad_input_is_explained(device, arguments, error, text):
    with pytest.raises(error, match=text):
        nm.knn(**{"data": ROWS, "device": device, **arguments})


def test_an_index_stays_on_its_device(gpu):
    with pytest.raises(ValueError, match=f"the index is on {gpu}"):
        nm.ExactIndex(ROWS, device=gpu).search(ROWS, device="cpu")


def test_text_ids_are_refused_with_a_way_to_keep_them():
    with pytest.raises(TypeError, match=r"ids holds str.*names\[result.ids\]"):
        nm.ExactIndex(np.eye(2), ["a", "b"])
