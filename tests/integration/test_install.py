"""Installing and uninstalling, with the real kubectl and helm."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from muster.sandbox import programs
from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.hardware import simulate
from muster.sandbox.processes import SandboxError
from muster.sandbox.session import Session, collection
from tests.support import manifests as m
from tests.support.live import eventually

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/muster"
POLICY = ROOT / "manifests/optional/admission-policy.yaml"
HARD_LIMITS = ROOT / "manifests/optional/hard-limits.yaml"
IMAGE = "--set=image.repository=registry.invalid/muster"


@pytest.fixture
def helm(tmp_path):
    program = programs.fetch(programs.HELM) / "helm"

    def run(*arguments):
        result = subprocess.run([program, *arguments], env={"HOME": str(tmp_path)}, capture_output=True, text=True)
        if result.returncode:
            raise SandboxError(result.stdout + result.stderr)
        return result.stdout

    return run


def by_name(text):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader) if each}


def test_the_packaged_chart_and_the_kustomization_give_the_same_objects(helm, tmp_path):
    kubectl = programs.fetch(programs.KUBERNETES) / "kubectl"
    expected = by_name(subprocess.check_output([kubectl, "kustomize", ROOT], text=True))
    for (kind, _), each in expected.items():
        if kind == "CustomResourceDefinition":
            each["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
    helm("lint", "--strict", CHART, IMAGE)
    helm("package", CHART, f"--destination={tmp_path}")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    def render(*arguments):
        return by_name(helm("template", tmp_path / f"muster-{version}.tgz", "--namespace=kube-system", *arguments))

    assert render(IMAGE) == expected
    assert expected["Deployment", "muster"]["spec"]["template"]["spec"]["containers"][0]["image"].endswith(version)
    for path in (ROOT / "manifests").glob("*.yaml"):
        assert path.name == "kustomization.yaml" or by_name(path.read_text()).keys() <= expected.keys(), path
    assert render(IMAGE, "--set=admissionPolicy.enabled=true") == expected | by_name(POLICY.read_text())
    stable = "--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
    policies = render(IMAGE, "--set=admissionPolicy.enabled=true", stable)
    assert policies["MutatingAdmissionPolicy", "muster-default-scheduler"]["apiVersion"].endswith("/v1")
    assert expected.keys() - render(IMAGE, "--namespace=muster-system").keys() == {("Namespace", "muster-system")}

    placing = {"nodeSelector": {"a": "b: {{c}}"}, "tolerations": [{"key": "a"}], "imagePullSecrets": [{"name": "a"}]}
    values = placing | {
        "image": {"repository": "elsewhere", "tag": "next"},
        "replicas": 0,
        "resources": {"requests": {"memory": "4Gi"}},
        "schedulerNames": ["volcano"],
        "extraArgs": ["--lease-duration=30"],
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    spec = expected["Deployment", "muster"]["spec"]
    spec["replicas"] = 0
    spec["template"]["spec"] |= placing
    container = spec["template"]["spec"]["containers"][0]
    container["image"] = "elsewhere:next"
    container["args"] += ["--scheduler-name=volcano", "--lease-duration=30"]
    container["resources"]["requests"]["memory"] = "4Gi"
    assert render(f"--values={tmp_path / 'values.json'}") == expected

    with pytest.raises(SandboxError, match=r"Set image\.repository"):
        render()
    with pytest.raises(SandboxError, match="replicaCount"):
        render(IMAGE, "--set=replicaCount=3")


def check_pod_security(plane, session):
    template = session.send("GET", "/apis/apps/v1/namespaces/muster-system/deployments/muster")["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": template["spec"]}
    create = "create", "--namespace=muster-system", "--dry-run=server", "-f", "-"
    plane.kubectl(*create, stdin=json.dumps(pod))
    del pod["spec"]["securityContext"]
    with pytest.raises(SandboxError, match='violates PodSecurity "restricted'):
        plane.kubectl(*create, stdin=json.dumps(pod))


def check_roles(plane, session):
    def may(user, verb, resource, namespace="default", group="muster.dev", **more):
        asked = {"verb": verb, "resource": resource, "namespace": namespace, "group": group, **more}
        review = {"spec": {"user": user, "groups": ["system:authenticated"], "resourceAttributes": asked}}
        return session.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]

    for role in ("view", "edit", "admin"):
        plane.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    plane.kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=muster-viewer", "--user=viewer")
    plane.kubectl("-n", "muster-system", "create", "rolebinding", "viewer", "--role=muster-viewer", "--user=viewer")

    def who(*what, **more):
        return {user for user in ("view", "edit", "admin", "viewer", "nobody") if may(user, *what, **more)}

    eventually(lambda: who("list", "podgroups") == {"view", "edit", "admin"})
    eventually(lambda: who("create", "podgroups") == who("delete", "podgroups") == {"edit", "admin"})
    eventually(lambda: who("get", "leases", "muster-system", "coordination.k8s.io") == {"viewer"})
    assert who("get", "leases", "kube-system", "coordination.k8s.io") == set()
    assert who("list", "podgroups", "kube-system") == who("patch", "podgroups", subresource="status") == set()
    for resource in ("queues", "schedulingpolicies"):
        assert (who("list", resource, ""), who("patch", resource, "")) == ({"viewer"}, set())


def check_admission_policy(plane, session):
    def scheduler(namespace, daemon=False, **fields):
        pod = m.pod("probe", namespace=namespace, owner="agent", **{"schedulerName": None} | fields)
        if daemon:
            pod["metadata"]["ownerReferences"][0] |= {"apiVersion": "apps/v1", "kind": "DaemonSet"}
        return session.send("POST", f"{collection(pod)}?dryRun=All", pod)["spec"]["schedulerName"]

    session.create([m.namespace("team")])
    plane.kubectl("label", "namespace", "kube-system", "team", "muster.dev/default-scheduler=true")
    eventually(lambda: scheduler("team") == "muster")
    assert scheduler("team", schedulerName="other") == "other"
    spared = scheduler("default"), scheduler("kube-system"), scheduler("team", True), scheduler("team", nodeName="n1")
    assert set(spared) == {"default-scheduler"}


def check_hard_limits(plane):
    def create(**fields):
        return plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(m.pod("probe", **fields)))

    with pytest.raises(SandboxError, match="may not have a nodeName"):
        create(nodeName="n1")
    assert "created" in create(nodeName="n1", schedulerName="other")
    for edit in ("muster.dev/bound={}", "muster.dev/bound-"):
        with pytest.raises(SandboxError, match="Only Muster writes"):
            plane.kubectl("annotate", "pods", "--all", "--overwrite", edit)
    plane.kubectl("annotate", "pods", "--all", "note=free")


def test_either_way_installs_a_working_muster_and_uninstalling_disturbs_no_pod(helm):
    with ControlPlane(install=False) as plane, Session(plane.kubeconfig) as session:
        release = f"--kubeconfig={plane.kubeconfig}", "--namespace=kube-system"

        def running():
            pods = session.send("GET", "/api/v1/namespaces/default/pods")["items"]
            pods = [pod["metadata"] for pod in pods if pod["status"]["phase"] == "Running"]
            return {meta["uid"] for meta in pods if "deletionTimestamp" not in meta}

        def start(job, expected):
            plane.stand_in()
            operator = plane.start_muster()
            session.create([m.job(job, 2, gpus=1, queue="team", annotations={"muster.dev/min-member": "all"})])
            plane.kubectl("apply", "-f", "-", stdin=json.dumps(m.queue("team")))
            eventually(lambda: len(running()) == expected)
            return operator

        def left(kinds):
            return [name for name in plane.kubectl("get", kinds, "-A", "-oname").split() if "muster" in name]

        ours = "namespaces,deployments,clusterroles,clusterrolebindings,flowschemas,mutatingadmissionpolicies"
        plane.start_controllers()
        session.create([m.node("n1")])
        simulate(session)

        # Muster runs on through each uninstall, as its pod would for a while.
        plane.kubectl("apply", "-f", str(HARD_LIMITS))
        plane.kubectl("apply", "-k", str(ROOT))
        operator = start("first", 2)
        check_pod_security(plane, session)
        check_roles(plane, session)
        check_hard_limits(plane)
        plane.kubectl("delete", "-f", str(HARD_LIMITS))
        before = running()
        plane.kubectl("delete", "-k", str(ROOT), "--timeout=90s")
        operator.process.kill()
        assert (left(f"{ours},crds"), running()) == ([], before)

        helm("install", "muster", CHART, IMAGE, "--set=admissionPolicy.enabled=true", *release)
        start("second", 4)
        check_admission_policy(plane, session)
        assert before < running()
        before = running()
        helm("upgrade", "muster", CHART, "--reuse-values", "--set=replicas=0", *release)
        helm("uninstall", "muster", *release)
        assert plane.kubectl("get", "queue/team", "podgroup/second", "-oname").count("\n") == 2
        plane.kubectl("delete", "-f", str(ROOT / "crds"), "--timeout=90s")
        eventually(lambda: not left(f"{ours},crds"))

        assert running() == before
        found = plane.kubectl("get", "pods,jobs,nodes", "-ojsonpath={.items[*].metadata.finalizers[*]}")
        assert set(found.split()) == {"batch.kubernetes.io/job-tracking"}
