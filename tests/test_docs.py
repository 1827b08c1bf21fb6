"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
import yaml

from gatelearn.scripts import api

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", (ROOT / "docs" / page).read_text())


@pytest.mark.parametrize("build", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_tutorial(shell, tmp_path, build):
    output = ""
    for language, code in blocks("tutorial.md"):
        if language == "python":
            (tmp_path / "step.py").write_text(code)
            code = "python step.py"
        output += shell(code if build else re.sub(r"(?m)^gatelearn build .*", "", code))
    assert re.search(r"identical +yes", output)
    assert re.search(r"passed +yes", output)
    assert (tmp_path / "ip" / "iris_map_scaler.v").exists()
    assert bool(list(tmp_path.glob("bitstream/*.bin"))) == build


def test_python_page(shell, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(code for _, code in blocks("python.md")))
    shell("python page.py")
    assert (tmp_path / "ip" / "gatelearn_som.v").exists()


def test_the_example_of_importing_weights(shell, tmp_path):
    pages = blocks("stacked-autoencoder.md")
    (tmp_path / "page.py").write_text(next(code for kind, code in pages if kind == "python"))
    assert float(shell("python -W ignore page.py")) < 0.1


def test_ci_example(shell, tmp_path):
    settings = {"rows": 2, "cols": 2, "steps": 10, "lanes": 1}
    model = api.train("som", [[0, 1], [2, 5]], tmp_path / "map.npz", settings=settings)
    api.generate("som", tmp_path / "ip", model=model, name="my_map")
    workflow = yaml.safe_load((ROOT / "docs" / "examples" / "github-actions.yml").read_text())
    checks = [step["run"] for step in workflow["jobs"]["check"]["steps"] if "name" in step]
    assert "PASS=1" in shell("\n".join(checks))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_table_of_presets_is_complete():
    table = (ROOT / "docs" / "presets.md").read_text()
    assert [preset for preset in api.presets() if f"`{preset}`" not in table] == []
