"""Loads the libraries that only some files and pictures need."""

import importlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_EXTRAS = {
    "duckdb": ("parquet", "Parquet"),
    "h5py": ("hdf5", "HDF5"),
    "matplotlib": ("plot", "--plot"),
    "ml_dtypes": ("safetensors", "bfloat16"),
    "safetensors": ("safetensors", "a .safetensors file"),
}


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        extra, purpose = _EXTRAS[module]
        message = f"{purpose} needs {module}; pip install 'nearmost[{extra}]'"
        raise ModuleNotFoundError(message, name=module) from None


@contextmanager
def database(failure: Callable[[str], Exception]) -> Iterator[Any]:
    """DuckDB, kept from downloading and printing. Its errors are raised as `failure`."""
    duckdb = require("duckdb")
    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "scheduler_process_partial": True,  # else Ctrl-C may wait for a whole task
    }
    try:
        with (
            tempfile.TemporaryDirectory(prefix="nearmost-") as overflow,
            duckdb.connect(config=settings | {"temp_directory": overflow}) as connection,
        ):
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        raise failure(str(error).splitlines()[0]) from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # which is all that DuckDB leaves of Ctrl-C
            raise KeyboardInterrupt from None
        raise
