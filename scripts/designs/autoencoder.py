"""The sparse auto-encoder, as the commands see it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatelearn.golden.autoencoder.spec import PRESETS, AutoencoderSpec
from gatelearn.golden.model_file import Model
from gatelearn.scripts.data import Dataset
from gatelearn.scripts.design import Prediction, Run
from gatelearn.scripts.designs.network import NetworkLearner

if TYPE_CHECKING:
    from gatelearn.scripts.report import Section


class AutoencoderDesign(NetworkLearner[AutoencoderSpec]):
    name = "autoencoder"
    spec_type = AutoencoderSpec
    presets = PRESETS
    summaries = {  # noqa: RUF012
        "autoencoder": "196-100-196 sparse auto-encoder, trained on the chip by L-BFGS",
        "autoencoder-tiny": "64-8-64 sparse auto-encoder with L-BFGS, for an iCEBreaker",
    }
    model_fields = frozenset({"inputs", "hidden", "input", "scale", "whiten"})
    result_names = ("code", "reconstruction", "error")
    export_suffixes = (".onnx",)

    def first_frames(
        self, spec: AutoencoderSpec, data: Dataset, model: Model | None, seed: int
    ) -> Any:
        from gatelearn.scripts.designs.autoencoder_data import first_words

        return first_words(spec, data, model, seed)

    def export(self, spec: AutoencoderSpec, model: Model, path: Path) -> None:
        from gatelearn.scripts.designs.network_onnx import export_autoencoder

        export_autoencoder(spec, model, path)

    def read(self, path: Path, labels: str | None, model: Model | None) -> Dataset:
        from gatelearn.scripts.designs.autoencoder_data import read_pictures

        return read_pictures(path, labels) or super().read(path, labels, model)

    def adapt(self, spec: AutoencoderSpec, data: Dataset, fixed: frozenset[str]) -> AutoencoderSpec:
        from gatelearn.scripts.designs.autoencoder_data import adapt

        return adapt(spec, data, fixed)

    def train(self, spec: AutoencoderSpec, data: Dataset, run: Run, resume: Model | None) -> Model:
        from gatelearn.scripts.designs import autoencoder_runs

        return autoencoder_runs.train(spec, data, run, resume)

    def predict(self, spec: AutoencoderSpec, model: Model, data: Dataset, run: Run) -> Prediction:
        from gatelearn.scripts.designs import autoencoder_runs

        return autoencoder_runs.predict(spec, model, data, run)

    def sections(self, spec: AutoencoderSpec, model: Model) -> "list[Section]":
        from gatelearn.scripts.designs import autoencoder_plots

        return autoencoder_plots.model_sections(model)

    def compare(self, a: Model, b: Model) -> "list[Section]":
        from gatelearn.scripts.designs import autoencoder_plots

        return autoencoder_plots.comparison_sections(a, b)


DESIGN = AutoencoderDesign()
