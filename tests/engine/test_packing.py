from tests.support import manifests as m


def test_cpu_stays_beside_free_gpus(world):
    world.apply(m.node("tight", 8, resources={"cpu": 32}), m.node("ample", 8, resources={"cpu": 96}))
    world.lone("hungry", gpus=1, requests={"cpu": 24})
    world.lone("usual", 15, gpus=1, requests={"cpu": 4})
    world.settle()
    assert (world.placed("hungry"), world.bound("usual")) == (["ample"], 15)


def test_a_pod_without_gpus_keeps_off_gpu_nodes(world):
    world.apply(m.node("gpu"), m.node("cpu", 0))
    world.lone("resident", gpus=1, requests={"cpu": 40})
    world.lone("p", requests={"cpu": 8})
    world.settle()
    assert world.placed("p") == ["cpu"]


def test_a_scarce_model_is_kept_for_the_pods_that_need_it(world):
    world.nodes(1, gpus=4, labels={"model": "rare"})
    world.nodes(2)
    world.lone("any", 12, gpus=1)
    world.lone("picky", 4, gpus=1, nodeSelector={"model": "rare"})
    world.settle()
    assert (world.bound("any"), world.bound("picky")) == (12, 4)


def test_whole_nodes_are_kept_for_whole_node_pods(world):
    world.apply(m.node("whole", 8, resources={"cpu": 16}), m.node("odd", 6))
    world.lone("small", gpus=1, requests={"cpu": 8})
    world.lone("large", gpus=8)
    world.settle()
    assert (world.placed("small"), world.placed("large")) == (["odd"], ["whole"])
