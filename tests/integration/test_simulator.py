import random
import subprocess
import sys

from muster.simulator.scenario import load
from muster.simulator.simulation import Simulation
from tests.support import manifests as m
from tests.support.live import eventually
from tests.support.manifests import GPU


def test_the_simulator_decides_on_a_snapshot_as_the_operator_does_on_the_cluster(live, tmp_path):
    draw = random.Random(3)
    live.create(
        *(m.node(f"n{i}", draw.choice([4, 8]), {"rack": f"r{i % 3}"}, {"cpu": draw.choice([32, 96])}) for i in range(9))
    )
    live.create(m.queue("a", guaranteed={GPU: 40}), m.queue("b", limit={GPU: 24}, weight=2))
    secret = {"command": ["s3cret"], "env": [{"name": "KEY", "value": "s3cret"}]}
    live.create(
        m.pod(
            "old",
            queue="b",
            nodeName="n1",
            annotations={"note": "s3cret"},
            containers=[m.container(requests={GPU: 1}, **secret)],
        )
    )
    for index in range(14):
        spec = {"queue": draw.choice("ab")} | ({"topology": {"required": "rack"}} if index % 3 == 0 else {})
        asked = {"gpus": draw.choice([0, 1, 2, 4]), "requests": {"cpu": draw.choice([2, 12])}}
        live.create(*m.gang(f"g{index}", draw.randint(2, 5), 2, spec=spec, **asked))
    command = [sys.executable, "-m", "muster", "snapshot", f"--kubeconfig={live.plane.kubeconfig}"]
    (path := tmp_path / "cluster.json").write_bytes(subprocess.check_output(command))
    assert "s3cret" not in path.read_text()
    simulation = Simulation(load([path]))
    simulation.run(until=simulation.now + 10)
    predicted = {pod.name: pod.node_name for pod in simulation.cluster.pods.values()}
    assert 10 < sum(map(bool, predicted.values())) < len(predicted)

    live.start()
    eventually(lambda: live.checker.binds)
    live.wait_until_quiet()
    assert {pod["metadata"]["name"]: pod["spec"].get("nodeName", "") for pod in live.get("Pod")["items"]} == predicted
