import json

import pytest

from muster.sandbox.processes import SandboxError
from tests.support import manifests as m
from tests.support.live import eventually


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (m.queue("q", limit={"cpu": "lots"}), "spec.limit[cpu]"),
        (m.queue("q", guaranteed={"memory": "1GB"}), "spec.guaranteed[memory]"),
        (m.queue("q", limit={"cpu": -1}), "spec.limit[cpu]"),
        (m.queue("q", weight=-1), "spec.weight"),
        (m.policy(cyclePeriod="soon"), "spec.cyclePeriod"),
        (m.policy(placement={"strategy": "Random"}), "spec.placement.strategy"),
        (m.policy(placement={"resourceWeights": {"cpu": -1}}), "spec.placement.resourceWeights.cpu"),
        (m.pod_group("g", 0), "spec.minMember"),
        (m.pod_group("g", 1, roles={"worker": -1}), "spec.roles.worker"),
        (m.pod_group("g", 1, priorityClassName="system-node-critical"), "spec.priorityClassName"),
    ],
)
def test_kubectl_apply_refuses_a_bad_value_and_names_the_field(plane, manifest, field):
    with pytest.raises(SandboxError) as refusal:
        plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=json.dumps(manifest))
    assert field in str(refusal.value)


def test_kubectl_explain_describes_the_fields(plane):
    assert "A resource left out is unlimited" in " ".join(plane.kubectl("explain", "queue.spec.limit").split())


def test_a_policy_says_whether_it_is_in_use(live):
    live.create(m.policy(), m.policy("other"))
    live.start()
    eventually(
        lambda: [live.reason("SchedulingPolicy", name) for name in ("default", "other")] == ["Ready", "NotInUse"]
    )
    live.patch("SchedulingPolicy", "default", {"spec": {"cyclePeriod": "0s"}})
    eventually(lambda: live.reason("SchedulingPolicy", "default") == "PolicyInvalid")
    assert live.get("SchedulingPolicy", "default")["metadata"].keys().isdisjoint({"annotations", "finalizers"})
