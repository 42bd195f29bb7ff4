"""Overlapping faults, and outages of the operator itself."""

from muster.sandbox.control_plane import ControlPlane, deploy_root
from tests.support import chaos
from tests.support import manifests as m
from tests.support.live import eventually


def test_no_promise_breaks_under_one_fault_of_each_kind_and_all_work_runs_afterwards(tmp_path):
    outcome = chaos.run(seed=0, faults=20, logs=tmp_path)
    assert outcome.problems == [], f"the logs are in {tmp_path}"
    assert outcome.binds


def test_etcd_and_the_api_server_come_back_with_their_data():
    with ControlPlane(install=False) as plane:
        plane.kubectl("create", "namespace", "kept")
        for name in ("etcd", "kube-apiserver"):
            plane.restart(name)
        assert plane.kubectl("get", "namespace/kept", "-o=name") == "namespace/kept\n"


def test_pods_are_accepted_while_the_operator_is_down_and_ours_is_bound_on_its_return(live):
    live.nodes(1)
    assert live.stop(live.start()) == 0
    other = live.plane.start_kube_scheduler()
    try:
        live.create(m.pod("theirs", gpus=1, schedulerName="default-scheduler"), m.pod("ours", gpus=1))
        eventually(lambda: live.status("Pod", "theirs")["phase"] == "Running")
    finally:
        other.kill()
        other.wait()
    assert not live.bound("ours")
    live.start()
    eventually(lambda: live.bound("ours"))


def test_the_operator_outlives_an_error_in_its_policy_watch_and_the_loss_of_a_crd(live):
    def reconciled(name):
        live.create(m.policy(name, nodeSelector={"matchLabels": {"pool": name}}))
        eventually(lambda: live.condition("SchedulingPolicy", name))

    operator = live.start()
    reconciled("first")
    live.session.wait(live.proxy.end_watches("schedulingpolicies", expired=True, status=500))
    reconciled("second")
    crds = str(deploy_root() / "crds")
    try:
        live.kubectl("delete", "crd", "schedulingpolicies.muster.dev")
        eventually(lambda: "Apply the CRDs" in live.log)
    finally:
        live.kubectl("apply", "-f", crds)
        live.kubectl("wait", "--for=condition=Established", "-f", crds)
    reconciled("third")
    assert live.stop(operator) == 0
