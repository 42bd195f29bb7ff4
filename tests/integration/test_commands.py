"""`kubectl muster`, for an administrator and for a user with rights in one namespace."""

import json
import os
import subprocess
import sys
import tomllib

from muster.sandbox.control_plane import deploy_root
from tests.support import manifests as m
from tests.support.live import eventually


def install_plugin(folder):
    """The programs that installing the package would put on the PATH."""
    for name, target in tomllib.loads((deploy_root() / "pyproject.toml").read_text())["project"]["scripts"].items():
        module, function = target.split(":")
        (folder / name).write_text(f"#!{sys.executable}\nfrom {module} import {function}\n{function}()\n")
        (folder / name).chmod(0o755)


def test_an_administrator_and_a_user_ask_why_a_job_waits(live, tmp_path):
    install_plugin(tmp_path)
    plane = live.plane
    env = os.environ | {"PATH": f"{tmp_path}:{plane.bin}:{os.environ['PATH']}", "KUBECONFIG": str(plane.kubeconfig)}

    def kubectl(*arguments, status=0):
        done = subprocess.run(["kubectl", *arguments], env=env, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    live.nodes(2)
    live.apply(m.namespace("asker"), m.queue("team", limit={m.GPU: 12}))
    live.kubectl("-n", "asker", "create", "serviceaccount", "user")
    live.kubectl("-n", "asker", "create", "rolebinding", "user", "--clusterrole=view", "--serviceaccount=asker:user")
    user = plane.write_kubeconfig("user", live.kubectl("-n", "asker", "create", "token", "user").strip())
    config = json.loads(user.read_text())
    config["contexts"][0]["context"]["namespace"] = "asker"
    user.write_text(json.dumps(config))
    live.create(*m.gang("train", 2, gpus=4, queue="team", namespace="asker"))
    live.create(m.pod("secret", gpus=8, queue="team", priorityClassName="high"))

    text = kubectl("muster", "explain", "train", "-n", "asker").stdout
    assert text.startswith("Muster is not running: it has no Lease.") and "is waiting: QueueLimit" in text

    live.start()
    eventually(lambda: live.reason("PodGroup", "train", "asker") == "QueueLimit")
    answer = kubectl("muster", "explain", "train", f"--kubeconfig={user}")
    assert answer.stdout.startswith("podgroup/train is waiting: QueueLimit\nQueue team is limited to 12")
    assert "team, number 1" in answer.stdout and "you may not list" in answer.stderr
    assert "secret" not in answer.stdout + answer.stderr
    assert "muster-viewer" in kubectl("muster", "status", f"--kubeconfig={user}", status=1).stderr
    completed = kubectl("__complete", "muster", "explain", "-n", "asker", "pod/tr").stdout
    assert completed.split() == ["pod/train-0", "pod/train-1", ":4"]

    with subprocess.Popen(["kubectl", "muster", "status", "-w"], env=env, stdout=subprocess.PIPE, text=True) as watch:
        try:
            rows = (line.split() for line in watch.stdout if line.startswith("team"))
            assert next(rows)[-3:] == ["1", "1", "Open"]
            text = kubectl("muster", "explain", "pod/train-1", "-n", "asker").stdout
            assert f"With a limit of 16 {m.GPU} on queue team, it would start now." in text
            subprocess.run(text.splitlines()[-1], shell=True, env=env, check=True)
            eventually(lambda: live.bound("train", "asker") == 2)
            assert any(row[-3:] == ["2", "0", "Open"] for row in rows)
        finally:
            watch.terminate()

    live.create(m.pod("urgent", gpus=8, queue="team", priorityClassName="high"))
    eventually(lambda: live.bound("urgent"))
    answer = kubectl("muster", "explain", "train", f"--kubeconfig={user}", "-o", "json").stdout
    assert json.loads(answer)["evicted"]["message"].startswith("Evicted for a job in queue team")
    assert "urgent" not in answer
    live.kubectl("-n", "asker", "delete", "podgroups", "--all")

    def default_row(*arguments):
        lines = kubectl("muster", "status", *arguments).stdout.splitlines()
        return next(line for line in lines if line.startswith("default"))

    live.create(m.pod("plain", requests={"cpu": 1}))
    eventually(lambda: live.bound("plain"))
    assert default_row().split()[-3:] == ["1", "0", "Open"]
    live.kubectl("create", "clusterrolebinding", "asker", "--clusterrole=muster-viewer", "--serviceaccount=asker:user")
    assert default_row(f"--kubeconfig={user}").endswith("(create Queue default to see its use)")
    live.kubectl("delete", "clusterrolebinding", "asker")
