"""The long comparison with kube-scheduler."""

import sys

from tests.support import parity


def probe(count=2000):
    tally = parity.run(range(count // parity.PROBES_PER_CLUSTER))
    for rule, answers in sorted(tally.by_rule.items()):
        print(f"  {rule.replace('_', ' ')}: {answers[True]} yes, {answers[False]} no")
    print(
        f"parity: {tally.probes} probe pods, each on every node: {tally.answers[True]} yes, {tally.answers[False]} no. "
        f"{len(tally.disagreements)} disagreements.",
        flush=True,
    )
    if tally.disagreements:
        sys.exit("\n".join(tally.disagreements))
