"""Traces as manifests: the Standard Workload Format, and the CSV lists of Alibaba's GPU trace."""

import csv
import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from muster.api.names import API_VERSION, GPU, POD_GROUP_LABEL, RUN_FOR_ANNOTATION, SCHEDULER, SUBMIT_AFTER_ANNOTATION
from muster.simulator.files import Document, InputError, read_text

MODEL_LABEL = "nvidia.com/gpu.product"
MOST_NODES = 100_000
_NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
_POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "creation_time", "deletion_time")


def _whole(text: str, place: str, field: str, least: int = 0) -> int:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not least <= value < 1e15:
        raise InputError(place, f"{field} is {text!r:.40}, and must be a number of {least} or more, such as 1200")
    return math.ceil(value)


def _node(name: str, offered: dict[str, Any], labels: dict[str, str]) -> dict[str, Any]:
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name} | labels}
    return {"kind": "Node", "metadata": metadata, "status": {"allocatable": offered | {"pods": 110}}}


def _job(
    name: str, size: int, submit: int, run: int, requests: dict[str, Any], labels: dict[str, str], **spec: Any
) -> dict[str, Any]:
    containers = [{"name": "main", "resources": {"requests": requests}}]
    template = {
        "metadata": {"labels": labels, "annotations": {RUN_FOR_ANNOTATION: f"{run}s"}},
        "spec": {
            "schedulerName": SCHEDULER,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "containers": containers,
        }
        | spec,
    }
    metadata = {"name": name, "annotations": {SUBMIT_AFTER_ANNOTATION: f"{submit}s"}}
    return {
        "kind": "Job",
        "metadata": metadata,
        "spec": {"parallelism": size, "completions": size, "template": template},
    }


def swf(path: Path) -> Iterator[Document]:
    """A job is a gang with a pod of one CPU for each processor. The header gives nodes of one CPU, as a default."""
    sizes = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        place, fields = f"{path}, line {number}", line.partition(";")[0].split()
        if header := re.match(r"\s*;\s*(MaxNodes|MaxProcs):\s*(\d{1,9})\b", line):
            sizes[header[1]] = int(header[2])
        if not fields:
            continue
        if len(fields) < 5:
            raise InputError(place, "a job has at least 5 fields: number, submit time, wait, run time and processors")
        fields += ["-1"] * 4
        named = {"the submit time": 1, "the run time": 3, "the processors": 4, "the processors asked for": 7}
        submit, run, given, asked = (_whole(fields[at], place, name, -1) for name, at in named.items())
        name, size = f"job-{fields[0]}", given if given > 0 else asked
        if min(submit, run, size - 1) < 0:
            yield Document(place, {"kind": "job without a run time or size", "metadata": {"name": name}})
            continue
        job = _job(name, size, submit, run, {"cpu": 1}, {POD_GROUP_LABEL: name})
        limit = _whole(fields[8], place, "the time asked for", -1)
        spec = {"minMember": size} | ({"maxRuntime": f"{limit}s"} if limit > 0 else {})
        yield Document(
            place,
            {"apiVersion": API_VERSION, "kind": "PodGroup", "metadata": job["metadata"], "spec": spec},
        )
        yield Document(place, job)
    if (count := sizes.get("MaxProcs") or sizes.get("MaxNodes", 0)) > MOST_NODES:
        raise InputError(path, f"its header gives {count:,} processors, more than the limit of {MOST_NODES:,}")
    for index in range(count):
        yield Document(str(path), _node(f"node-{index}", {"cpu": 1}, {}) | {"default": True})


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    text, header = read_text(path), None
    # Both kinds of table have this column, and it is never the only one.
    beside = re.search(r'cpu_milli"? *([,;\t])|([,;\t]) *"?cpu_milli', text, re.IGNORECASE)
    delimiter = beside[1] or beside[2] if beside else ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        for cells in ([cell.strip() for cell in row] for row in reader):
            place = f"{path}, line {reader.line_num}"
            if not any(cells) or cells[0].startswith("#"):
                continue
            if header is None:
                header = [cell.lower() for cell in cells]
                if not (set(header) >= set(_NODE_COLUMNS) or set(header) >= set(_POD_COLUMNS)):
                    wanted = f"{','.join(_NODE_COLUMNS)} for nodes, or {','.join(_POD_COLUMNS)} for pods"
                    raise InputError(place, f"the first row must name the columns: {wanted}")
            elif any(cells[len(header) :]):
                raise InputError(place, f"it has {len(cells)} cells, and the header has {len(header)}")
            else:
                yield place, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}", error) from error


def table(path: Path) -> Iterator[Document]:
    """A part of a GPU counts as a whole one."""
    for place, row in _rows(path):
        is_node = "sn" in row
        if not (name := row["sn" if is_node else "name"]):
            raise InputError(place, "the name is empty")
        if name.lower() == "total":
            raise InputError(place, "this looks like a row of totals. Delete it, or give it another name")
        cpu, memory, gpus = (_whole(row[key], place, key) for key in (_NODE_COLUMNS if is_node else _POD_COLUMNS)[1:4])
        amounts = {"cpu": f"{cpu}m", "memory": f"{memory}Mi"} | ({GPU: str(gpus)} if gpus else {})
        if is_node:
            yield Document(place, _node(name, amounts, {MODEL_LABEL: row["model"]} if row.get("model") else {}))
            continue
        created, deleted = (_whole(row[key], place, key) for key in ("creation_time", "deletion_time"))
        started = _whole(row.get("scheduled_time") or row["creation_time"], place, "scheduled_time")
        spec = {}
        if models := row.get("gpu_spec"):
            term = {
                "matchExpressions": [{"key": MODEL_LABEL, "operator": "In", "values": sorted(set(models.split("|")))}]
            }
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            spec["affinity"] = {"nodeAffinity": required}
        yield Document(place, _job(name, 1, created, max(0, deleted - started), amounts, {}, **spec))
