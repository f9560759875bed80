"""Runs the examples that no test of their own subject runs."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import nearmost as nm
import numpy as np
import pytest

TESTS = Path(__file__).parent
EXAMPLES = TESTS.parents[1] / "examples"
FASHION = Path("/usr/share/datasets/fashion-mnist")
MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_every_example_is_named_by_a_test():
    tests = "".join(file.read_text() for file in TESTS.glob("test_*.py"))
    assert [file.name for file in EXAMPLES.glob("*.py") if f'"{file.name}"' not in tests] == []


@pytest.mark.skipif(not FASHION.exists(), reason="Debian's dataset-fashion-mnist is not installed")
def test_the_demo_passes_true_hits_and_fails_others(tmp_path):
    train, test = (nm.read(FASHION / f"{part}-images-idx3-ubyte.gz") for part in ("train", "t10k"))
    distances, ids = nm.knn(train, test, 2)
    hits = tmp_path / "hits.npz"
    for found, status, agreeing in ((ids, 0, 100), (ids[:, ::-1], 1, 0)):
        np.savez(hits, ids=found, distances=distances)
        done = run_example("check_fashion.py", FASHION, hits)
        assert done.returncode == status, done.stderr
        assert f"\n{agreeing} of 100 sampled queries" in done.stdout


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs sentence-transformers")
def test_semantic_search():
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(MODEL, "model.safetensors"), str):
        pytest.skip(f"{MODEL} is not downloaded; run the example once")
    done = run_example("semantic_search.py")
    assert done.returncode == 0, done.stderr
    assert "finds the same neighbours" in done.stdout
