"""Runs yosys, nextpnr and the packers: the YoWASP wheels, unless the user names native tools."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from gatelearn.golden.errors import CheckFailed, InputError


def command(tool: str) -> list[str]:
    """How to start a tool. `NEXTPNR_ECP5` names the program for `nextpnr-ecp5`, and so on."""
    variable = tool.upper().replace("-", "_")
    if named := os.environ.get(variable):
        if (found := shutil.which(named)) is None:
            raise InputError(f"{variable} names {named!r}, which is not a program")
        return [os.path.abspath(found)]
    # Going through the entry point finds a wheel's tool even if its script is not on PATH.
    for name in (f"yowasp-{tool}", tool):
        for entry in importlib.metadata.entry_points(group="console_scripts", name=name):
            start = f"import sys, {entry.module} as tool; sys.exit(tool.{entry.attr}())"
            return [sys.executable, "-P", "-c", start]
    if (found := shutil.which(tool)) is None:
        raise InputError(f"{tool} is not installed; put it on PATH, or name it in {variable}")
    return [os.path.abspath(found)]


def run(tool: str, arguments: Sequence[str], folder: Path, seconds: float | None = None) -> str:
    """Runs a tool in `folder` and returns what it printed.

    Name files relative to `folder`: the YoWASP tools see a private, empty `/tmp`. After
    `seconds` it is stopped, with `subprocess.TimeoutExpired`.
    """
    done = subprocess.run(
        [*command(tool), *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=seconds,
    )
    if done.returncode:
        lines = done.stdout.strip().splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "ERROR" in line), lines[-1])
        raise CheckFailed(f"{tool} failed in {folder}: {cause.strip()}")
    return done.stdout
