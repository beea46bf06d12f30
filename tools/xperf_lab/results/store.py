# SPDX-License-Identifier: GPL-2.0
"""Read and write result files, and folders of them."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from xperf_lab.errors import UsageError
from xperf_lab.files import write_atomic
from xperf_lab.results.document import check_envelope, decode, read_document
from xperf_lab.results.model import FORMAT, VERSION, host, merge
from xperf_lab.results.shapes import read_as
from xperf_lab.results.types import Facts, Result, Run
from xperf_lab.results.upgrade import upgraded


def parse(text: str, origin: str) -> Result:
    """Decode and check the text of a result file. Errors begin with origin."""
    return _accept(decode(text, origin), origin)


def load(path: Path | str) -> Result:
    """Read a result file, or every result file below a folder, as one result."""
    return merge(result for _, result in load_each(path))


def load_each(path: Path | str) -> Iterator[tuple[Path, Result]]:
    """Yield each result file at or below path, with its name."""
    path = Path(path)
    if not path.is_dir():
        yield path, _accept(read_document(path), str(path))
        return
    found = False
    for file in _candidates(path):
        document = read_document(file)
        format = document.get("format")
        # Traces and the state of a study may lie beside results.
        if format != FORMAT and str(format).startswith("xperf-"):
            continue
        found = True
        yield file, _accept(document, str(file))
    if not found:
        raise UsageError(f"{path}: the folder holds no result files")


def dumps(result: Result) -> str:
    """Return the text of a result file."""
    text = json.dumps(result, indent=1)
    # A histogram is easier on the eye, and far smaller, without a line for each number.
    return re.sub(r"\n +(?=[-\d])|(?<=\d)\n +(?=\])", "", text) + "\n"


def save(result: Result, path: Path | str) -> None:
    """Write a result file. A failure leaves what was at path as it was."""
    write_atomic(Path(path), dumps(result))


def protect_inputs(output: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse an output file that is one of the inputs, which writing it would destroy."""
    if output is not None and output.is_file():
        for path in inputs:
            if path.exists() and path.samefile(output):
                raise UsageError(f"{output} is also an input: choose another output file")


def _accept(document: Facts, origin: str) -> Result:
    check_envelope(document, origin, FORMAT, VERSION)
    if "runs" not in document:
        raise UsageError(f"{origin}: runs is missing")
    stored = read_as(list, document["runs"], f"{origin}: runs.")
    if not stored:
        raise UsageError(f"{origin}: the file holds no runs")
    runs = (_run(run, f"{origin}: runs[{index}]") for index, run in enumerate(stored))
    return cast(Result, {**document, "runs": list(runs)})


def _run(stored: Any, where: str) -> Run:
    found = read_as(Run, upgraded(read_as(dict, stored, f"{where}.")), f"{where}.")
    if not (found.get("probes") or found.get("metrics") or "recording" in found):
        raise UsageError(f"{where} has neither probes nor metrics")
    if found.get("probes"):
        read_as(int, found.get("method"), f"{where}.method.")
        read_as(str, found.get("clock", {}).get("unit"), f"{where}.clock.unit.")
    for name, probe in found.get("probes", {}).items():
        if any(p["count"] < 1 or "total" not in p["spans"] for p in probe.get("paths", [])):
            raise UsageError(f"{where}: {name} has a path without crossings, or without a total")
        if probe.get("calls", 0) < 0:
            raise UsageError(f"{where}: {name} has a negative number of calls")
    read_as(dict, host(found).get("vulnerabilities") or {}, f"{where}.host.vulnerabilities.")
    theirs = found.get("kvm_host", {}).get("vulnerabilities") or {}
    read_as(dict, theirs, f"{where}.kvm_host.vulnerabilities.")
    return found


def _candidates(folder: Path) -> Iterator[Path]:
    """Yield the files below folder that are named, or begin, like results."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted((name for name in folders if name[0] != "."), key=_natural)
        for name in sorted((name for name in names if name[0] != "."), key=_natural):
            file = Path(parent, name)
            if file.suffix.lower() == ".json" or (not file.suffix and _begins_like_result(file)):
                yield file


def _begins_like_result(file: Path) -> bool:
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as stream:
        head = stream.read(256)
    return head.lstrip().startswith(b"{") and f'"{FORMAT}"'.encode() in head


def _natural(name: str) -> str:
    """Sort run-2 before run-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
