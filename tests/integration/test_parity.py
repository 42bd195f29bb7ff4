from tests.support import parity
from tests.support.random_clusters import RULES


def test_muster_and_kube_scheduler_allow_the_same_nodes():
    tally = parity.run(seeds=range(3))
    assert tally.disagreements == []
    assert [rule for rule in RULES if min(tally.by_rule[rule][answer] for answer in (True, False)) < 5] == []
