"""The packages in dist/ and the CMake package, as users get them: outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

JOB = """
import json, numpy as np, nearmost as nm
rows = np.random.default_rng(0).random((3000, 40), "f4")
truth = np.linalg.norm(rows[:5, None].astype("f8") - rows, axis=2).argsort(1)[:, :3]
assert (nm.knn(rows, rows[:5], 3, device="cpu").ids == truth).all()
assert nm.kmeans(rows, 4, device="cpu").counts.sum() == 3000
for device in nm.devices():
    assert nm.relu([-1.0, 2.0], device=device).tolist() == [0, 2] or "f64" not in device.features
np.save("rows.npy", rows)
print(json.dumps({"file": nm.__file__, "absent": nm.absent_backends()}))
"""


def run(*command, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = subprocess.run(
        command, cwd=folder, env=inherited | environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout[-4000:] + ended.stderr[-4000:]
    return ended.stdout


def only(pattern):
    (found,) = (ROOT / "dist").glob(pattern)
    return found


def install_and_use(requirement, folder, *options):
    """In an environment that has nothing else. Returns why each absent back end is absent."""
    run(sys.executable, "-m", "venv", "env", folder=folder)
    building = {"NEARMOST_CUDA": "OFF", "TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder)}
    run(folder / "env/bin/pip", "install", *options, requirement, folder=folder, **building)
    facts = json.loads(run(folder / "env/bin/python", "-c", JOB, folder=folder))
    assert Path(facts["file"]).is_relative_to(folder)
    hits = run(folder / "env/bin/nearmost", "search", "rows.npy", "rows.npy", "-k1", folder=folder)
    assert hits.splitlines()[-1].startswith("2999,")
    return facts["absent"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    with tarfile.open(only("*.tar.gz")) as sdist:
        sdist.extractall(folder, filter="data")
    (sources,) = folder.iterdir()
    (sources / "PKG-INFO").unlink()
    run("git", "init", "-qb", "main", folder=sources)
    run("git", "add", ".", folder=sources)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run("git", *author, "commit", "-qm", "Add the sources", folder=sources)
    return sources


def test_the_wheel_is_small_typed_and_needs_nothing_else(tmp_path):
    wheel = only("*manylinux*.whl")
    assert wheel.stat().st_size < 50e6
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"nearmost/py.typed", "nearmost/_core.pyi"} <= names
    assert any("wgpu" in name for name in names)

    absent = install_and_use(wheel, tmp_path)
    assert absent.keys() <= {"cuda"}
    assert "driver" in absent.get("cuda", "driver") or not shutil.which("nvcc")
    for extra in ("dask", "sklearn"):
        command = tmp_path / "env/bin/python", "-c", f"import nearmost.{extra}"
        error = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True).stderr
        assert f"pip install 'nearmost[{extra}]'" in error


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_pip_builds_it_from_source(source, repository, tmp_path):
    """Without CUDA, which takes long. The options are those whose objects ccache has."""
    requirement = only("*.tar.gz") if source == "sdist" else f"git+{repository.as_uri()}"
    options = "-Cbuild-dir=build/release", "-Ccmake.define.NEARMOST_WERROR=ON"
    assert install_and_use(requirement, tmp_path, *options).keys() == {"cuda"}


def configure(source, folder, *options):
    run("cmake", "-S", source, "-B", "build", "-G", "Ninja", *options, folder=folder)


def build_and_test(folder):
    run("cmake", "--build", "build", folder=folder)
    assert "100% tests passed" in run("ctest", "--test-dir", "build", folder=folder)


def test_a_project_finds_the_installed_library(repository, tmp_path):
    prefix = tmp_path / "installed"
    options = "--component", "library", "--prefix", prefix
    run("cmake", "--install", ROOT / "build/release", *options, folder=tmp_path)
    configure(repository / "examples", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    build_and_test(tmp_path)


def test_a_project_fetches_and_builds_it(repository, tmp_path):
    """It is configured with every back end that is found, and for time built with the CPU's,
    unoptimised."""
    source = Path(__file__).with_name("fetching")
    configure(source, tmp_path, f"-DREPOSITORY={repository}")
    absent = (f"-DNEARMOST_{it}=OFF" for it in ("CUDA", "OPENCL", "WEBGPU"))
    configure(source, tmp_path, "-DCMAKE_BUILD_TYPE=None", *absent)
    build_and_test(tmp_path)
