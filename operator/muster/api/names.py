"""The names of Muster's API, labels and annotations."""

GROUP = "muster.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

SCHEDULER = "muster"
SYSTEM_NAMESPACE = "muster-system"
DEFAULT_QUEUE = "default"
DEFAULT_POOL = "default"
DEFAULT_SHARD = "main"

POD_GROUP_LABEL = "muster.dev/pod-group"
QUEUE_LABEL = "muster.dev/queue"
ROLE_LABEL = "muster.dev/role"

MIN_MEMBER_ANNOTATION = "muster.dev/min-member"
PREEMPTIBLE_ANNOTATION = "muster.dev/preemptible"
MAX_RUNTIME_ANNOTATION = "muster.dev/max-runtime"
UNAVAILABLE_ANNOTATION = "muster.dev/unavailable-from"
SHARD_ANNOTATION = "muster.dev/shard"
DERIVED_LABEL = "muster.dev/derived"
MADE_BY_RULE_LABEL = "muster.dev/made-by-rule"
STAMP_ANNOTATION = "muster.dev/bound"

SELECTED_NODE_ANNOTATION = "volume.kubernetes.io/selected-node"
ZONE_LABEL = "topology.kubernetes.io/zone"
HOST_LABEL = "kubernetes.io/hostname"

SNAPSHOT_FORMAT = 1
GPU = "nvidia.com/gpu"
RUN_FOR_ANNOTATION = "sandbox.muster.dev/run-for"
SUBMIT_AFTER_ANNOTATION = "sandbox.muster.dev/submit-after"
