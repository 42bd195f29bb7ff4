"""Muster as it is installed: outside the checkout, by the Dockerfile's own steps."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest

from tests.support.live import eventually

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def processes_using(folder):
    return [line for line in run("ps", "-ww", "-eo", "args").splitlines() if str(folder) in line]


@pytest.mark.timeout(500)
def test_the_dockerfiles_steps_give_a_muster_that_runs_the_demo(tmp_path):
    source, prefix = tmp_path / "src", tmp_path / "opt"
    source.mkdir()
    build = (ROOT / "Dockerfile").read_text().split("\nFROM ")[0]
    for instruction, rest in re.findall(r"^(COPY|RUN) (.*)$", build, re.MULTILINE):
        words = shlex.split(rest.replace("/opt/muster", str(prefix)))
        if instruction == "RUN":
            run(sys.executable if words[0] == "python" else words[0], *words[1:], cwd=source)
        else:
            for name in words[:-1]:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / words[-1])
    muster = prefix / "bin" / "muster"

    lost = subprocess.run([muster, "run"], env={"KUBECONFIG": str(tmp_path / "none")}, capture_output=True, text=True)
    assert lost.returncode == 1 and f"Error: cannot read cluster credentials from {tmp_path}" in lost.stderr
    assert "[sandbox] extra" in subprocess.run([muster, "sandbox"], capture_output=True, text=True).stderr

    run(prefix / "bin" / "pip", "install", "--quiet", ".[sandbox]", cwd=source)
    shutil.rmtree(source)
    assert "1 of 2 pods fit" in run(muster, "sandbox", "--demo", cwd=tmp_path)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_the_sandbox_leaves_nothing_running(tmp_path, how):
    command = [sys.executable, "-m", "muster", "sandbox", "--nodes=2"]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE, text=True
    ) as sandbox:
        try:
            printed = takewhile(lambda line: "kubectl get" not in line, sandbox.stdout)
            exports = [line for line in printed if "export" in line]
            nodes = run("sh", "-c", f"{''.join(exports)}kubectl --cache-dir={tmp_path / 'cache'} get nodes -o name")
            assert len(processes_using(tmp_path)) == 3
        finally:
            sandbox.send_signal(how)
    assert nodes.split() == ["node/gpu-1", "node/gpu-2"]
    eventually(lambda: not processes_using(tmp_path))
    assert how == signal.SIGKILL or (sandbox.returncode, list(tmp_path.glob("muster-*"))) == (0, [])
