"""Every file in examples/, on a control plane of its own, since they change queues, policies and CRDs.

The frameworks' CRDs and controllers are absent. A CRD without a schema takes the object, and `CONTROLLERS` makes from
its templates what the controller would. That shows that Muster reads the example, not that the framework accepts it.
"""

from collections import Counter
from pathlib import Path

import yaml

from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.hardware import simulate
from muster.sandbox.nodes import ZONE, fleet
from muster.sandbox.session import Session, collection
from tests.support import manifests as m
from tests.support.live import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"

# For each file, its groups' minimum and how many pods run.
GANGS = {
    "devices": {"finetune": (3, 3)},
    "gangs": {"resnet": (2, 2), "whisper": (4, 4)},
    "reclaim": {"sweep": (2, 2)},
    "too-large": {"llama": (2, 2)},  # This cluster is larger than the sandbox.
    "volumes": {"tokenize": (2, 2)},
    "workloads/job": {"train": (4, 4)},
    "workloads/cronjob": {"nightly-now": (2, 2)},
    "workloads/deployment": {"serve": (2, 3)},
    "workloads/statefulset": {"shards": (3, 3)},
    "workloads/elastic": {"elastic": (2, 6)},
    "workloads/roles": {"recommender": (3, 4)},
    "workloads/topology": {"allreduce": (4, 4)},
    "workloads/max-runtime": {"evaluate": (2, 2)},
    "frameworks/pytorchjob": {"bert": (4, 4)},
    "frameworks/tfjob": {"ranker": (3, 3)},
    "frameworks/mpijob": {"weather": (3, 3)},
    "frameworks/jobset": {"pretrain": (5, 5)},
    "frameworks/rayjob": {"tune": (3, 4)},
    "frameworks/leaderworkerset": {"chat-0": (3, 3), "chat-1": (3, 3)},
}


def crd(api_version, kind):
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def child(owner, suffix, spec, labels, kind="Pod", api_version="v1"):
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": True}
    metadata = {"name": name + suffix, "namespace": "default", "labels": labels, "ownerReferences": [reference]}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def job(owner, suffix, spec, labels):
    template = {"metadata": {"labels": labels}, "spec": {"restartPolicy": "Never"} | spec["template"]["spec"]}
    return child(owner, suffix, spec | {"template": template}, labels, "Job", "batch/v1")


def kubeflow(owner):
    (specs,) = (value for field, value in owner["spec"].items() if field.endswith("ReplicaSpecs"))
    for title, spec in specs.items():
        role = title.lower()
        labels = {"training.kubeflow.org/job-name": owner["metadata"]["name"]}
        if owner["kind"] == "MPIJob":
            labels |= {"training.kubeflow.org/operator-name": "mpi-operator", "training.kubeflow.org/job-role": role}
        else:
            labels |= {"training.kubeflow.org/replica-type": role}
        if role == "launcher":
            yield job(owner, "-launcher", {"template": spec["template"]}, labels)
        else:
            yield from (child(owner, f"-{role}-{i}", spec["template"]["spec"], labels) for i in range(spec["replicas"]))


def job_set(owner):
    for each in owner["spec"]["replicatedJobs"]:
        labels = {"jobset-name": owner["metadata"]["name"], "replicatedjob-name": each["name"]}
        labels = {f"jobset.sigs.k8s.io/{key}": value for key, value in labels.items()}
        for index in range(each["replicas"]):
            yield job(owner, f"-{each['name']}-{index}", each["template"]["spec"], labels)


def ray_job(owner):
    yield child(owner, "", owner["spec"]["rayClusterSpec"], {}, "RayCluster", "ray.io/v1")


def ray_cluster(owner):
    yield child(owner, "-head", owner["spec"]["headGroupSpec"]["template"]["spec"], {"ray.io/node-type": "head"})
    for each in owner["spec"]["workerGroupSpecs"]:
        labels = {"ray.io/node-type": "worker", "ray.io/group": each["groupName"]}
        for index in range(each["replicas"]):
            yield child(owner, f"-{each['groupName']}-{index}", each["template"]["spec"], labels)


def leader_worker_set(owner):
    """The StatefulSets between it and its pods are left out."""
    template = owner["spec"]["leaderWorkerTemplate"]
    for group in range(owner["spec"]["replicas"]):
        for worker in range(template["size"]):
            labels = {"name": owner["metadata"]["name"], "group-index": group, "worker-index": worker}
            labels = {f"leaderworkerset.sigs.k8s.io/{key}": str(value) for key, value in labels.items()}
            yield child(owner, f"-{group}-{worker}", template["workerTemplate"]["spec"], labels)


CONTROLLERS = {
    ("kubeflow.org/v1", "PyTorchJob"): kubeflow,
    ("kubeflow.org/v1", "TFJob"): kubeflow,
    ("kubeflow.org/v2beta1", "MPIJob"): kubeflow,
    ("jobset.x-k8s.io/v1alpha2", "JobSet"): job_set,
    ("ray.io/v1", "RayJob"): ray_job,
    ("ray.io/v1", "RayCluster"): ray_cluster,
    ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"): leader_worker_set,
}


def act_as_controller(session, owner):
    controller = CONTROLLERS.get((owner["apiVersion"], owner["kind"]))
    for manifest in controller(owner) if controller else ():
        act_as_controller(session, session.send("POST", collection(manifest), manifest))


def test_every_example_runs():
    with ControlPlane() as plane, Session(plane.kubeconfig) as session:
        applied = set()

        def apply(*names):
            applied.update(names)
            result = yaml.safe_load(plane.kubectl("apply", "-ojson", *(f"-f={EXAMPLES / n}.yaml" for n in names)))
            for each in result.get("items", [result]):
                act_as_controller(session, each)

        def listed(path):
            return {each["metadata"]["name"]: each for each in session.send("GET", path)["items"]}

        def gangs(namespace="default"):
            groups = listed(f"/apis/muster.dev/v1alpha1/namespaces/{namespace}/podgroups")
            return {name: (g["spec"]["minMember"], g.get("status", {}).get("bound")) for name, g in groups.items()}

        def settles(read, expected):
            try:
                eventually(lambda: read() == expected)
            finally:
                assert read() == expected, plane.processes.log("muster")

        def pods():
            return listed("/api/v1/namespaces/default/pods")

        def node_of(pod):
            session.create([pod])
            return eventually(lambda: pods()[pod["metadata"]["name"]]["spec"].get("nodeName"))

        plane.start_controllers()
        nodes = {node["metadata"]["name"]: node for node in fleet(30, 8, 8)}
        session.create([*(crd(*kind) for kind in CONTROLLERS), *nodes.values()])
        simulate(session)
        operator = plane.start_muster()
        plane.wait_until_ready(operator)

        apply("queues", "pools", *GANGS)
        plane.kubectl("create", "job", "nightly-now", "--from=cronjob/nightly")
        expected = {name: sizes for groups in GANGS.values() for name, sizes in groups.items()}
        settles(gangs, expected)
        running = {"Running": sum(count for _, count in expected.values())}
        settles(lambda: Counter(pod["status"]["phase"] for pod in pods().values()), running)
        close = {pod["spec"]["nodeName"] for name, pod in pods().items() if name.startswith("allreduce")}
        assert (len(close), len({nodes[name]["metadata"]["labels"][ZONE] for name in close})) == (2, 1)

        h100 = {"example.com/gpu": "h100"}
        session.create([m.node("h100", labels=h100), m.node("located", labels={"dice/location": "lab"})])
        assert node_of(m.pod("granted", gpus=1, queue="research", nodeSelector=h100)) == "h100"

        # These two each define the default policy.
        apply("what-if/nodes", "erda")
        assert node_of(m.pod("racked", gpus=8, nodeSelector={"example.com/rack": "b"})) in ("gpu-3", "gpu-4")
        assert node_of(m.pod("steered", labels={"dice/location": "lab"})) == "located"
        apply("teams")
        settles(lambda: gangs("vision"), {"train": (2, 2)})

        assert "Traceback" not in plane.processes.log("muster")
        files = (path.relative_to(EXAMPLES) for path in EXAMPLES.rglob("*") if path.is_file())
        assert {f"{name}.yaml" for name in applied} == set(map(str, files))
