import pytest

from muster.cluster.audit import audit
from muster.cluster.groups import Group, Route
from muster.cluster.holds import Hold
from muster.cluster.ledger import Promise, Stage
from muster.cluster.pods import GroupKey
from tests.support import manifests as m

GONE = GroupKey("default", "gone")
DAMAGE = {
    "the use of node n1": lambda c: c.nodes.by_name["n1"].used.update(pods=9),
    "is not counted on its node": lambda c: c.occupancy.seat(next(iter(c.pods.values())), None),
    "negative amount": lambda c: c.queues.by_name["leaf"].own["default"].wanted.update(cpu=-1),
    "not the sum of its children": lambda c: c.queues.by_name["top"].total["default"].allocated.clear(),
    "is not that of the nodes": lambda c: c.queues.charge("leaf", "default", "allocated", (), {"cpu": 1}, 1, c.now),
    "promised to a pod that has gone": lambda c: c.ledger.promises.update(gone=Promise(GONE, "n1", Stage.BIND, None)),
    "held for a group that has gone": lambda c: c.holds.add(Hold(Group(GONE), "leaf", Route())),
}


@pytest.mark.parametrize("finding", DAMAGE)
def test_the_audit_finds(world, finding):
    world.nodes(1)
    world.apply(m.queue("top"), m.queue("leaf", parent="top"))
    world.submit("job", 2, gpus=1, queue="leaf")
    world.settle()
    DAMAGE[finding](world.cluster)
    assert finding in next(filter(None, audit(world.cluster)))
