"""The tour that `make demo` gives. It uses kubectl alone, as a user would."""

import time

import click

from muster.sandbox.control_plane import ControlPlane, deploy_root
from muster.sandbox.processes import SandboxError


class _Tour:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane

    def say(self, text: str) -> None:
        click.secho(f"\n# {text}", bold=True)

    def show(self, command: str) -> None:
        click.secho(f"$ kubectl {command}", fg="cyan")
        words = [str(deploy_root() / word) if word.startswith("examples/") else word for word in command.split()]
        click.echo(self._plane.kubectl(*words), nl=False)

    def expect(self, resource: str, path: str, value: str) -> None:
        deadline = time.monotonic() + 60
        while (found := self._plane.kubectl("get", resource, "-o", f"jsonpath={{{path}}}")) != value:
            if time.monotonic() > deadline:
                raise SandboxError(f"{resource} has {path} = {found!r}, and should have {value!r}")
            time.sleep(0.3)


def tour(plane: ControlPlane) -> None:
    t = _Tour(plane)
    reason = ".status.conditions[0].reason"

    t.say("Four nodes with 8 GPUs each. Two teams are guaranteed 16 each.")
    t.show("apply -f examples/queues.yaml")

    t.say("Each team submits a Job as a gang: all of its pods start, or none.")
    t.show("apply -f examples/gangs.yaml")
    t.expect("podgroup/resnet", ".status.phase", "Running")
    t.expect("podgroup/whisper", ".status.phase", "Running")
    t.show("get pods -o custom-columns=POD:.metadata.name,NODE:.spec.nodeName,PHASE:.status.phase")

    t.say("One node is left, and the next gang needs two. None of its pods is bound, and it says why.")
    t.show("apply -f examples/too-large.yaml")
    t.expect("podgroup/llama", reason, "Unschedulable")
    t.expect("queue/speech", ".status.pendingGroups", "1")
    t.show("get podgroups")
    t.show("get podgroup llama -o custom-columns=MESSAGE:.status.conditions[0].message")
    t.show("get queues")

    t.say("When room comes free, it starts whole.")
    t.show("delete job/whisper podgroup/whisper")
    t.expect("podgroup/llama", ".status.phase", "Running")
    t.show("get podgroups")

    t.say("Idle GPUs are lent: once speech has stopped, vision runs past its guarantee.")
    t.show("delete -f examples/too-large.yaml")
    t.show("apply -f examples/reclaim.yaml")
    t.expect("queue/vision", ".status.usage", "24/16/24 nvidia.com/gpu")
    t.expect("queue/speech", ".status.usage", "0/16/32 nvidia.com/gpu")
    t.show("get queues")

    t.say("Speech comes back and reclaims its guarantee. Only the borrower is evicted, and it is told why.")
    t.show("apply -f examples/too-large.yaml")
    t.expect("podgroup/llama", ".status.phase", "Running")
    t.expect("podgroup/sweep", ".status.conditions[1].reason", "Reclaimed")
    t.expect("queue/speech", ".status.usage", "16/16/32 nvidia.com/gpu")
    t.show("get podgroup sweep -o custom-columns=PREEMPTED:.status.conditions[1].message")
    t.show("get queues")

    t.say("That is the tour. `make sandbox` gives you the same cluster to play with.")
