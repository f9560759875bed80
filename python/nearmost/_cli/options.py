"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from nearmost._readers.dataset import Choice, Role

FORMATS = (
    ".npy, .npz, .fvecs, .bvecs, .fbin, .u8bin, .i8bin, HDF5, safetensors, IDX, Parquet, JSON "
    "Lines, CSV or TSV. FILE:ARRAY names one of several arrays."
)
METRICS = "euclidean, cosine, dot, manhattan, hamming and others."


class Answer(StrEnum):
    yes = "yes"
    no = "no"


Device = Annotated[
    str | None, typer.Option(help="cpu, gpu, or a name from `devices`. By default auto.")
]
Power = Annotated[float | None, typer.Option("-p", help="The power of minkowski.")]
Columns = Annotated[
    str | None,
    typer.Option(
        help="A table's columns that make the vector, by name or by number from 1: x,y,z or "
        "first..last or 2-9 or 'emb_*'. By default its list, or its numbers but for ids and labels."
    ),
]
IdColumn = Annotated[
    str | None, typer.Option(help="The column or array of ids, or none to number the rows.")
]
Header = Annotated[
    Answer | None, typer.Option(help="Whether a CSV file starts with names, if it is unclear.")
]
Ids = Annotated[
    Path | None, typer.Option(help="An id for each row: an array, or a text file of one a line.")
]


def choice_of(
    columns: str | None, id_column: str | None, header: Answer | None, role: Role = "data"
) -> Choice:
    return Choice(
        role,
        columns=columns,
        id_column=id_column,
        header=None if header is None else header is Answer.yes,
        prefix="--query-" if role == "queries" else "--",
    )
