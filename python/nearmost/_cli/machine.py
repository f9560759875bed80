"""The commands `devices` and `bench`, which tell what this machine has and how fast it is."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import nearmost as nm
from nearmost._cli import inputs, options, timing
from nearmost._cli.outputs import check_output, replacing
from nearmost._cli.plots import PLOT_ENDINGS, draw_speed_ups
from nearmost._progress import progress_bar


def devices(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the devices, and say why any back end has none."""
    found, absent = nm.devices(), nm.absent_backends()
    if as_json:
        typer.echo(json.dumps({"devices": [asdict(d) for d in found], "absent": absent}, indent=2))
        return
    typer.echo(_named(found))
    for backend, reason in absent.items():
        typer.echo(f"{backend:10}absent: {reason}")


def bench(
    data: Annotated[
        Path | None, typer.Argument(help="Rows to use in place of built-in ones.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the speed-ups, to a .png, .svg or .pdf file.")
    ] = None,
    columns: options.Columns = None,
    id_column: options.IdColumn = None,
    header: options.Header = None,
) -> None:
    """Time every device against the CPU, and check that their answers agree."""
    check_output("--plot", plot, PLOT_ENDINGS, (data,))
    choice = options.choice_of(columns, id_column, header)
    file = inputs.read_only_rows(data, choice) if data else None
    rows = file.vectors if file else timing.built_in_rows()
    if rows.size == 0:
        raise ValueError(f"{data} has shape {rows.shape}; there is nothing to time")
    found = [each for each in nm.devices() if "software" not in each.features]
    tasks = timing.tasks_for(rows)
    timings: list[timing.Timing] = []
    with progress_bar("Timing", transient=True) as progress:
        for done, task in enumerate(tasks):
            progress(done, len(tasks))
            timings += timing.time_task(task, found)
    label = data.name if data else "Built-in data"
    title = f"{label}: {len(rows):,} x {rows.shape[1]} {rows.dtype.name}"
    parts = [_named(found), timing.table_of(timings), "\n".join(timing.advice_for(timings))]
    typer.echo("\n\n".join([file.summary if file else title, *parts]))
    if plot:
        with replacing(plot) as picture:
            draw_speed_ups(timings, title, picture)
    if not all(each.agrees for each in timings):
        raise ValueError("the devices' answers differ")


def _named(found: list[nm.Device]) -> str:
    return "\n".join(f"{device.name:10}{device.summary()}" for device in found)
