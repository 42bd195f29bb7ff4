"""A cluster with one pool in each shard. Nodes are named after their shard."""

from tests.support import manifests as m


def layout(shards, nodes, gpus=8, **limits):
    """Pool `default` is shard `main`. Queue `default` may use every pool."""
    others = [shard for shard in shards if shard != "main"]
    return [
        m.policy(),
        *(m.policy(shard, shard=shard, nodeSelector={"matchLabels": {"part": shard}}) for shard in others),
        m.queue("default", pools={shard: {} for shard in others}, **limits),
        *(m.node(f"{shard}-{index}", gpus, {"part": shard}) for shard in shards for index in range(nodes)),
    ]


def only(shard):
    return {"nodeSelector": {"part": shard}}


def shards_of(pods):
    return [pod["spec"]["nodeName"].partition("-")[0] for pod in pods if pod["spec"].get("nodeName")]
