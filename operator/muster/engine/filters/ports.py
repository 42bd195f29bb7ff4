"""Host ports."""

import numpy as np

from muster.cluster.cluster import Cluster
from muster.cluster.pods import Pod
from muster.engine.filters.verdict import Verdict

_EVERY_ADDRESS = "0.0.0.0"


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    verdicts = []
    for port in pod.shape.ports:
        addresses = [None] if port.host_ip == _EVERY_ADDRESS else [port.host_ip, _EVERY_ADDRESS]
        users = np.sum([cluster.occupancy.listening(port.protocol, port.host_port, each) for each in addresses], axis=0)
        words = f"host port {port.host_port}/{port.protocol} in use"
        verdicts.append(Verdict((users == 0).astype(np.int64), f"has {words}", f"have {words}"))
    return verdicts
