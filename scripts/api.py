"""Every command as a Python call. Data is an array or a path; models are `Model`s or paths.

`design` is a preset's name, a TOML file or a spec, and `settings` overrides its fields. Bad input
raises `InputError`, and a failed check `CheckFailed`.
"""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from gatelearn.golden.errors import InputError
from gatelearn.golden.files import StrPath
from gatelearn.golden.model_file import Model
from gatelearn.golden.spec import suggest
from gatelearn.scripts import registry
from gatelearn.scripts.checkpoints import Checkpoints
from gatelearn.scripts.data import Dataset, as_dataset, read_dataset, with_labels
from gatelearn.scripts.design import Backend, Learner, Prediction, Progress, Run, no_progress
from gatelearn.scripts.labels import spelling_warnings
from gatelearn.scripts.registry import Choice, DesignRef
from gatelearn.scripts.tables import write_csv

Settings = Mapping[str, Any] | None
Data = StrPath | ArrayLike | Dataset
Labels = StrPath | ArrayLike | None
ModelRef = StrPath | Model

_CODEBOOK_SUFFIXES = (".npy", ".csv", ".tsv", ".txt")


def presets() -> dict[str, dict[str, Any]]:
    """Each preset's design, summary and fields."""
    return {
        name: {"design": design.name, "summary": design.summaries[name], "fields": spec.to_dict()}
        for design in registry.designs()
        for name, spec in design.presets.items()
    }


def load_model(
    model: ModelRef, design: DesignRef = "som-search", settings: Settings = None
) -> Model:
    """A model file. An NPY or CSV file is taken as a codebook, for a search-only `design`."""
    if isinstance(model, Model):
        return model
    if Path(model).suffix.lower() not in _CODEBOOK_SUFFIXES:
        return Model.load(model)
    if getattr(registry.resolve(design, settings).spec, "learning", True):
        raise InputError(f"{model} is not a model file; only som-search takes a bare codebook")
    return train(design, model, settings=settings)


def choose(
    design: DesignRef, settings: Settings = None, model: ModelRef | None = None
) -> tuple[Choice, Model | None]:
    """The spec to work on. With a model it is the model's, but for the fields that the user set.

    Naming another preset than the model's moves the model onto that preset's circuit.
    """
    choice = registry.resolve(design, settings)
    if model is None:
        return choice, None
    model = load_model(model, design, settings)
    trained = registry.of_model(model)
    if trained.design is not choice.design:
        raise InputError(f"the model is a {model.design}, but {choice.name} is not")
    fixed, owned = set(choice.fixed), _learner(choice).model_fields
    if owned and choice.name != model.info.get("preset", choice.name):
        fixed |= choice.spec.to_dict("circuit").keys() - owned
    spec = _respecify(trained, {name: getattr(choice.spec, name) for name in fixed})
    return dataclasses.replace(choice, spec=spec), model


def _respecify(trained: Choice, changes: Mapping[str, Any]) -> Any:
    spec = trained.spec.replace(**changes)
    for name in sorted(_learner(trained).model_fields):
        if (was := getattr(trained.spec, name)) != getattr(spec, name):
            raise InputError(f"the model was trained with {name}={was}, which cannot change")
    return spec


def generate(
    design: DesignRef,
    out: StrPath,
    *,
    settings: Settings = None,
    target: str = "generic",
    name: str | None = None,
    model: ModelRef | None = None,
    scaler: str | None = None,
) -> dict[str, Any]:
    """Writes a core's bundle into the folder `out`, and returns what `design.json` there holds.

    A `model` is baked in. `scaler` names a number format, and adds a stage that takes the data's
    own values in it.
    """
    from gatelearn.scripts.bundle.writer import write_bundle

    choice, model = choose(design, settings, model)
    return write_bundle(choice, Path(out), target=target, name=name, model=model, scaler=scaler)


def vectors(
    design: DesignRef,
    *,
    settings: Settings = None,
    data: Data | None = None,
    labels: Labels = None,
    model: ModelRef | None = None,
) -> list[dict[str, Any]]:
    """The golden model's run from power-up, as in a bundle's `vectors.json`, on `data` if given."""
    choice, model, dataset = _for_checking(design, settings, model, data, labels)
    return choice.design.vectors(choice.spec, model=model, data=dataset).steps


def _for_checking(
    design: DesignRef, settings: Settings, model: ModelRef | None, data: Data | None, labels: Labels
) -> tuple[Choice, Model | None, Dataset | None]:
    choice, model = choose(design, settings, model)
    dataset = None if data is None else load_data(choice, data, labels, model)
    if dataset is not None and model is None and isinstance(choice.design, Learner):
        spec = choice.design.adapt(choice.spec, dataset, choice.fixed)
        choice = dataclasses.replace(choice, spec=spec)
    return choice, model, dataset


def verify(
    design: DesignRef,
    *,
    settings: Settings = None,
    data: Data | None = None,
    labels: Labels = None,
    model: ModelRef | None = None,
    seed: int = 0,
    target: str = "generic",
    netlist: bool = False,
    out: StrPath | None = None,
    waves: bool = False,
) -> dict[str, Any]:
    """Checks the circuit against its golden model on every clock, on random words or `data`.

    `target="ecp5"` checks the vendor form, on models of its blocks. `netlist` checks what yosys
    makes for the target instead. `waves` writes `waves.vcd` into `out`, or the current folder.
    """
    from gatelearn.sim.ecp5_cells import SimulatedEcp5
    from gatelearn.sim.lockstep import run_lockstep
    from gatelearn.sim.netlist import synthesised

    choice, model, dataset = _for_checking(design, settings, model, data, labels)
    if target not in (("ecp5", "ice40") if netlist else ("generic", "ecp5")):
        raise InputError("verify takes --target generic or ecp5; with --netlist, ecp5 or ice40")
    _check_seed(seed)
    spec = choice.spec
    vcd = Path(out or ".") / "waves.vcd" if waves else None
    core = choice.design.core(spec, model=model, trace=True)
    outcome = run_lockstep(
        core,
        choice.design.scenario(spec, seed=seed, data=dataset, model=model),
        seed=seed,
        platform=SimulatedEcp5() if target == "ecp5" else None,
        waves=vcd,
        verilog=synthesised(core, target) if netlist else None,
    )
    result = {"passed": True, "design": choice.name, "seed": seed, **dataclasses.asdict(outcome)}
    result |= choice.design.describe(spec)
    if vcd is not None:
        result["waves"] = str(vcd)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
        result |= choice.design.write_extras(spec, Path(out))
    return result


def train(
    design: DesignRef,
    data: Data,
    out: StrPath | None = None,
    *,
    settings: Settings = None,
    labels: Labels = None,
    on: Backend = "golden",
    seed: int | None = None,
    resume: ModelRef | None = None,
    weights: Any = None,
    stop_after: int | None = None,
    board: str | None = None,
    port: str | None = None,
    virtual: bool = False,
    progress: Progress = no_progress,
) -> Model:
    """Trains a model. With `out` it is saved there, and checkpoints are kept beside it.

    `seed` defaults to 0, or to the resumed model's. `stop_after` ends this call after so many
    steps or iterations; resuming then gives the same bits as one unbroken run. `weights` starts a
    stack's fine-tuning from an `.npz` file, a dict of arrays or a logistic `MLPClassifier`.
    """
    if weights is not None and resume is not None:
        raise InputError("start from either --weights or --resume, not both")
    choice, previous = choose(design, settings, resume)
    learner = _learner(choice)
    connect = _connector(choice, on, board, port, virtual)
    seed = _check_seed(seed if seed is not None else previous.seed if previous else 0)
    if stop_after is not None and stop_after < 1:
        raise InputError(f"stop_after must be at least 1, got {stop_after}")
    _check_output(out, data, labels, weights)
    dataset = load_data(choice, data, labels, previous)
    notes = spelling_warnings(dataset)
    if weights is None:
        spec = choice.spec if previous else learner.adapt(choice.spec, dataset, choice.fixed)
    else:
        previous = learner.imported(choice.spec, choice.fixed, dataset, weights, seed)
        spec, notes = registry.of_model(previous).spec, [*notes, *previous.info["warnings"]]

    def named(model: Model) -> Model:
        model.info["preset"] = choice.name
        return model

    with Checkpoints(None if out is None else Path(out)) as checkpoints:
        run = Run(
            on=on,
            seed=seed,
            connect=connect,
            progress=progress,
            checkpoint_due=checkpoints.due,
            checkpoint=lambda model: checkpoints.save(named(model)),
            stop_after=stop_after,
        )
        model = named(learner.train(spec, dataset, run, previous))
        model.info["warnings"] = [*model.info.get("warnings", ()), *notes]
        if out is not None:
            model.save(out)
            checkpoints.discard(resume)
    return model


def predict(
    model: ModelRef,
    data: Data,
    out: StrPath | None = None,
    *,
    settings: Settings = None,
    labels: Labels = None,
    on: Backend = "golden",
    board: str | None = None,
    port: str | None = None,
    virtual: bool = False,
    progress: Progress = no_progress,
) -> Prediction:
    """A result for each sample. With `out` they are written there as CSV."""
    _check_output(out, data, labels, model)
    model = load_model(model, settings=settings)
    choice = registry.of_model(model)
    spec = _respecify(choice, settings or {})
    run = Run(on=on, connect=_connector(choice, on, board, port, virtual), progress=progress)
    dataset = load_data(choice, data, labels, model)
    prediction = _learner(choice).predict(spec, model, dataset, run)
    if out is not None:
        write_csv(out, prediction.columns)
    return prediction


def compare(a: ModelRef, b: ModelRef, out: StrPath | None = None) -> dict[str, Any]:
    """How two models differ. With `out`, `report.html` there has the pictures.

    `identical` says whether their circuit state (or for float models, their weights) and their
    scaling are equal, bit for bit.
    """
    first, second = load_model(a), load_model(b)
    if first.design != second.design:
        raise InputError(f"cannot compare a {first.design} with a {second.design}")
    learner = _learner(registry.of_model(first))
    arrays = {}
    for name in learner.parameters(first):
        x, y = first.arrays[name], second.arrays.get(name, np.empty(0))
        if x.shape != y.shape:
            raise InputError(f"the models differ in size: {name} is {x.shape} against {y.shape}")
        x, y = x.astype(float).ravel(), y.astype(float).ravel()
        arrays[name] = {
            "max_difference": float(np.abs(x - y).max()),
            "rms_difference": float(np.sqrt(np.mean((x - y) ** 2))),
            "correlation": float(np.corrcoef(x, y)[0, 1]) if x.std() and y.std() else None,
        }
    raw = {name for model in (first, second) for name in model.arrays if name.startswith("raw_")}
    pairs = [(first.arrays.get(name, ()), second.arrays.get(name, ())) for name in (*raw, *arrays)]
    pairs += zip(vars(first.scaling).values(), vars(second.scaling).values(), strict=True)
    result: dict[str, Any] = {
        "identical": all(np.array_equal(x, y) for x, y in pairs),
        "arrays": arrays,
        "spec_differences": {
            name: [value, second.spec.get(name)]
            for name, value in first.spec.items()
            if value != second.spec.get(name)
        },
    }
    if out is not None:
        from gatelearn.scripts.report import Section, write_report

        names = {tag: Path(m).name for tag, m in (("A", a), ("B", b)) if not isinstance(m, Model)}
        figures = {
            **names,
            "identical": result["identical"],
            **arrays,
            **result["spec_differences"],
        }
        sections = [Section("Differences", figures=figures), *learner.compare(first, second)]
        result["report"] = str(Path(out) / "report.html")
        write_report(result["report"], "Two models compared", sections)
    return result


def report(model: ModelRef, out: StrPath) -> None:
    """Writes one model's figures and pictures as a self-contained HTML page."""
    from gatelearn.scripts.report import write_report

    _check_output(out, model)
    model = load_model(model)
    choice = registry.of_model(model)
    write_report(out, f"A trained {model.design}", _learner(choice).sections(choice.spec, model))


def export(model: ModelRef, out: StrPath) -> None:
    """Writes a network for other tools: as `.onnx`, or a stack also as plain arrays in `.npz`."""
    _check_output(out, model)
    model = load_model(model)
    choice = registry.of_model(model)
    learner = _learner(choice)
    if not learner.export_suffixes:
        raise InputError(f"a {model.design} has no export; its model file holds plain arrays")
    if Path(out).suffix.lower() not in learner.export_suffixes:
        raise InputError(f"{out} must end in {' or '.join(learner.export_suffixes)}")
    learner.export(choice.spec, model, Path(out))


def _learner(choice: Choice) -> Learner[Any]:
    if not isinstance(choice.design, Learner):
        raise InputError(f"{choice.name} has nothing to learn; use generate, verify or build")
    return choice.design


def _check_seed(seed: int) -> int:
    if seed < 0:
        raise InputError(f"the seed must be at least 0, got {seed}")
    return int(seed)


def _check_output(out: StrPath | None, *inputs: object) -> None:
    """Fails before the work if its result could not be saved, or would replace an input."""
    if out is None:
        return
    path = Path(out).absolute()
    if path.is_dir():
        raise InputError(f"{out} is a folder; name a file to write")
    folder = next(parent for parent in path.parents if parent.exists())
    if not (path.exists() and not path.is_file()) and not (
        folder.is_dir() and os.access(folder, os.W_OK)
    ):
        raise InputError(f"cannot write {out}: {folder} is not a writable folder")
    for given in inputs:
        if isinstance(given, str | os.PathLike) and Path(given).resolve() == path.resolve():
            raise InputError(f"{out} is an input too; choose another output file")


def load_data(choice: Choice, data: Any, labels: Any, model: Model | None) -> Dataset:
    """Checked data from an array or a path, as the chosen design reads it."""
    named = os.fspath(labels) if isinstance(labels, str | os.PathLike) else None
    if isinstance(data, str | os.PathLike):
        if isinstance(choice.design, Learner):
            dataset = choice.design.read(Path(data), named, model)
        else:
            dataset = read_dataset(Path(data), named)
    elif named is not None:
        raise InputError("with data in an array, pass the labels as an array too")
    elif isinstance(data, Dataset):
        dataset = data
    else:
        dataset = as_dataset(data, columns=model.columns if model else None)
    given: Any = None if named is not None else labels
    return dataset if given is None else with_labels(dataset, given)


def _connector(
    choice: Choice, on: Backend, board: str | None, port: str | None, virtual: bool
) -> Callable[[Any], contextlib.AbstractContextManager[Any]]:
    if on not in get_args(Backend):
        raise InputError(f"unknown back end {on!r}; {suggest(on, list(get_args(Backend)))}")
    if on != "board" and (board or port or virtual):
        raise InputError("--board, --port and --virtual go with --on board")
    if on == "board" and bool(port) == virtual:
        raise InputError("--on board needs either --port or --virtual")

    def connect(spec: Any) -> contextlib.AbstractContextManager[Any]:
        core = choice.design.core(choice.design.circuit_spec(spec))
        if on == "board":
            from gatelearn.scripts.boards import open_board

            return open_board(core, board=board, port=port, virtual=virtual)
        from gatelearn.sim.batch import BatchLink

        return BatchLink(core)

    return connect
