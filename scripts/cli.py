"""The `gatelearn` command. Each subcommand wraps one call, which it imports only when it runs."""

import dataclasses
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from gatelearn.golden.errors import CheckFailed, InputError
from gatelearn.scripts import boards_commands, speed_commands
from gatelearn.scripts.options import (
    PATH,
    backend_options,
    design_argument,
    emit,
    json_option,
    labels_option,
    model_option,
    out_option,
    print_table,
    progress_bars,
    settings_option,
)
from gatelearn.scripts.reproduce.command import reproduce
from gatelearn.scripts.text import show


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gatelearn")
def cli() -> None:
    """Neural networks that learn on the chip, as Verilog you can check.

    DESIGN is a preset (see `gatelearn list`) or a TOML file. The exit status is 0 when done, 1 when
    a check fails, and 2 for bad input or a missing tool.
    """


@cli.command()
@out_option("Folder for the Verilog and the report.", required=False, default="gatelearn-demo")
@json_option
def demo(out: Path, as_json: bool) -> None:
    """Train on real data in simulated RTL, check it, and write a report."""
    from gatelearn.scripts.demo import demo

    with progress_bars() as progress:
        result = demo(out, progress=progress)
    emit(result, as_json)


@cli.command("list")
@click.argument("design", required=False)
@json_option
def list_command(design: str | None, as_json: bool) -> None:
    """Show the presets and boards, or one DESIGN's fields."""
    from gatelearn.scripts import api, registry
    from gatelearn.scripts.boards import describe_boards

    if design is not None:
        spec = registry.resolve(design).spec
        values = spec.to_dict()
        if as_json:
            return emit(values, True)
        rows = [
            (f.name, show(values[f.name]), f.metadata.get("role", ""), f.metadata.get("doc", ""))
            for f in dataclasses.fields(spec)
        ]
        return print_table(list(rows), ("field", "value", "sets", "meaning"))
    presets, boards = api.presets(), describe_boards()
    if as_json:
        return emit({"presets": presets, "boards": boards}, True)
    print_table([(name, entry["summary"]) for name, entry in presets.items()], ("preset", ""))
    click.echo()
    fields = {entry["design"]: ", ".join(entry["fields"]) for entry in presets.values()}
    print_table(list(fields.items()), ("design", "fields (`gatelearn list PRESET` explains them)"))
    click.echo()
    print_table(list(boards.items()), ("board", ""))


@cli.command()
@design_argument
@out_option("Folder to write into.")
@click.option("--target", default="generic", help="generic (the default), ecp5, ice40 or gowin.")
@click.option("--name", help="Name of the top module.")
@model_option
@click.option("--scaler", metavar="FORMAT", help="Add a stage that scales data given in FORMAT.")
@settings_option
@json_option
def generate(as_json: bool, **arguments: Any) -> None:
    """Write a core's Verilog, data sheet, C header and testbench."""
    from gatelearn.scripts import api

    result = api.generate(**arguments)
    result["verilog"] = str(arguments["out"] / result["verilog"])
    emit(result, as_json, hide=("spec", "spec_hash", "ports", "registers", "scaling"))


@cli.command()
@design_argument
@click.option("--data", type=PATH, help="Use samples from this file, not random ones.")
@labels_option
@model_option
@click.option("--seed", type=int, default=0, help="Seed of the stimulus and the stalls.")
@click.option(
    "--target", default="generic", help="generic (the default), ecp5, or with --netlist ice40."
)
@click.option(
    "--netlist", is_flag=True, help="Check what yosys makes for the target: ecp5 or ice40."
)
@click.option("--waves", is_flag=True, help="Write waves.vcd.")
@out_option("Folder for waves and plots.", required=False)
@settings_option
@json_option
def verify(as_json: bool, **arguments: Any) -> None:
    """Check a core against its golden model, clock by clock."""
    from gatelearn.scripts import api

    try:
        emit(api.verify(**arguments), as_json)
    except CheckFailed as error:
        if as_json:
            emit({"passed": False, "failure": str(error)}, True)
        raise


@cli.command()
@design_argument
@click.argument("data", type=PATH)
@out_option("Model file to write (.npz).")
@labels_option
@backend_options
@click.option("--seed", type=int, help="Seed of the first weights and the order.  [default: 0]")
@click.option("--resume", type=PATH, help="Go on from this model or checkpoint.")
@click.option("--weights", type=PATH, help="Fine-tune a stack from the plain arrays in this .npz.")
@click.option("--stop-after", type=int, help="Stop after so many steps or iterations.")
@settings_option
@json_option
def train(as_json: bool, **arguments: Any) -> None:
    """Train a model on DATA."""
    from gatelearn.scripts import api

    with progress_bars() as progress:
        model = api.train(**arguments, progress=progress)
    emit({"model": str(arguments["out"]), **model.info}, as_json)


@cli.command()
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@out_option("CSV file to write, with a row for each sample.")
@labels_option
@backend_options
@settings_option
@json_option
def predict(as_json: bool, **arguments: Any) -> None:
    """Run a trained MODEL, or a codebook, on DATA."""
    from gatelearn.scripts import api

    with progress_bars() as progress:
        prediction = api.predict(**arguments, progress=progress)
    emit({"output": str(arguments["out"]), **prediction.summary}, as_json)


@cli.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@out_option("Folder for a report with pictures.", required=False)
@json_option
def compare(as_json: bool, **arguments: Any) -> None:
    """Measure how two models differ."""
    from gatelearn.scripts import api

    result = api.compare(**arguments)
    emit(result if as_json else result | result["arrays"], as_json, hide=("arrays",))


@cli.command()
@click.argument("model", type=PATH)
@out_option("HTML file to write.")
@json_option
def report(model: Path, out: Path, as_json: bool) -> None:
    """Draw a trained MODEL as one HTML page."""
    from gatelearn.scripts import api

    api.report(model, out)
    emit({"report": str(out)}, as_json)


@cli.command()
@click.argument("model", type=PATH)
@out_option("File to write: .onnx, or for a stack .npz.")
@json_option
def export(model: Path, out: Path, as_json: bool) -> None:
    """Write a trained auto-encoder or stack for other tools."""
    from gatelearn.scripts import api

    api.export(model, out)
    emit({"output": str(out)}, as_json)


for command in (*boards_commands.COMMANDS, reproduce, *speed_commands.COMMANDS):
    cli.add_command(command)


def _fail(message: str, status: int, error: BaseException) -> NoReturn:
    line = "; ".join([" ".join(message.splitlines()), *getattr(error, "__notes__", ())])
    # Amaranth would go on to warn of each circuit that the failure left unfinished.
    warnings.filterwarnings("ignore", ".* created but never used")
    click.echo(f"gatelearn: {line}", err=True)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> None:
    logging.basicConfig(format="%(message)s")
    if arguments is None:  # So that a cancelled job also stops the tools that it started.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(cli.main(arguments, prog_name="gatelearn", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        _fail(error.format_message(), 2, error)
    except click.Abort as error:
        _fail("interrupted", 130, error.__cause__ or error)
    except CheckFailed as error:
        _fail(str(error), 1, error)
    except InputError as error:
        _fail(str(error), 2, error)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2, error)
    except MemoryError as error:
        _fail("out of memory; use less data or a smaller design", 2, error)
