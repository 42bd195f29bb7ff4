"""Whatever the API server accepts harms only itself."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.api import cel
from muster.api.duration import parse_duration
from muster.api.quantity import parse_quantity
from muster.engine.actions.allocate import FAILURES_PER_CYCLE
from muster.engine.cycle import run_cycle
from muster.kube.decoding import shallow
from muster.simulator.files import InputError
from muster.simulator.scenario import load
from tests.support import manifests as m
from tests.support.world import World

ANNOTATIONS = [
    *(f"muster.dev/{each}" for each in ("min-member", "preemptible", "max-runtime", "bound", "shard")),
    *(f"kueue.x-k8s.io/{each}" for each in ("pod-group-name", "pod-group-total-count", "podset-required-topology")),
    *(f"yunikorn.apache.org/{each}" for each in ("task-groups", "task-group-name", "app-id", "queue")),
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/queue-name",
    "pod-group-name",
]
LABELS = [
    "muster.dev/pod-group",
    "muster.dev/queue",
    "muster.dev/role",
    "spark-app-selector",
    "leaderworkerset.sigs.k8s.io/name",
]
HUGE = ["1E", "1e99", "9223372036854775807", "1e999999", "0.000000001", "0"]
texts = st.text(max_size=20) | st.sampled_from(
    [
        "all",
        "1",
        "2147483647",
        "9" * 400,
        "-1",
        "999999999d" * 5,
        "[" * 5000,
        '[{"name":"a","minMember":-1}]',
        '[{"name":"a","minMember":1e30}]',
        "a",
    ]
)


def assert_unharmed(world):
    world.submit("good", 2, gpus=1, namespace="good")
    for seconds in (0, 400, 10**6):
        world.settle(seconds)
    assert world.bound("good") == 2


@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(ANNOTATIONS), texts, max_size=4),
    st.dictionaries(st.sampled_from(LABELS), st.sampled_from(["", "a", "A_b.C", "g", "0"]), max_size=2),
    st.dictionaries(st.sampled_from(["cpu", "memory", "x.io/y"]), st.sampled_from(HUGE), max_size=2),
    st.fixed_dictionaries(
        {},
        optional={
            "nodeName": st.just("n2"),
            "terminationGracePeriodSeconds": st.sampled_from([-1, 2**62]),
            "activeDeadlineSeconds": st.just(2**31 - 1),
            "priority": st.sampled_from([-(2**31), 2**31 - 1]),
            "owner": st.just("gone"),
        },
    ),
    st.sampled_from(["Oldest", "Shortest", "Fair"]),
)
def test_a_malformed_pod(annotations, labels, requests, spec, order):
    world = World()
    world.nodes(2)
    world.apply(m.queue("default", order=order), m.pod_group("g", 2))
    world.lone("bad", 2, annotations=annotations, labels=labels, requests=requests, **spec)
    assert_unharmed(world)
    assert all(world.bound(name) or world.message(name) for name in ("bad-0", "bad-1"))


def test_a_minimum_of_two_billion(world):
    world.nodes(1)
    world.submit("vast", 3, 2_000_000_000, gpus=1, spec={"roles": {"a": 2**31 - 1, "b": 2**31 - 1}})
    assert_unharmed(world)
    assert world.reason("vast") == "WaitingForMembers"


def test_a_chain_of_a_thousand_queues(world):
    world.nodes(1)
    world.apply(m.queue("q0"), *(m.queue(f"q{index}", parent=f"q{index - 1}") for index in range(1, 1000)))
    world.lone("deep", queue="q999")
    assert_unharmed(world)
    assert "more than 16 levels deep" in world.message("deep-0")


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "", "\0"])
def test_an_absurd_node(world, time):
    odd = m.node("odd", 0, resources={"cpu": "1E", "memory": "1e99", "pods": "9223372036854775807"})
    odd["metadata"]["annotations"]["muster.dev/unavailable-from"] = time
    world.apply(odd, m.node("n1"))
    world.lone("vast", 20, requests={"cpu": "1P", "memory": "1E"})
    assert_unharmed(world)


def test_a_pod_recreated_under_its_name_is_another_pod(world):
    world.nodes(1)
    world.submit("g", 2, gpus=4)
    list(run_cycle(world.cluster, world.now))  # Its binds are on their way.
    world.delete("Pod", "g-0", "g-1")
    world.submit("g", 2, gpus=4)
    world.settle()
    assert world.binds == ["g-0", "g-1"] and not world.cluster.ledger.promises


def test_a_costly_selector_is_refused_and_an_ordinary_loop_is_not():
    digits = str(list(range(10)))
    assert (
        "too deeply nested"
        in cel.compiled(f"{digits}.all(a, {digits}.all(b, {digits}.all(c, a + b + c >= 0)))").unsupported
    )
    assert not cel.compiled(
        '["a", "b"].exists(x, device.attributes["d"].exists(k, k == x)) && ["(", "c"].all(y, y != "")'
    ).unsupported


def test_a_flood_of_unplaceable_pods_does_not_keep_another_namespace_waiting(world):
    world.nodes(2)
    world.apply(
        *(m.pod(f"flood-{index}", nodeSelector={f"no-{index}": "x"}) for index in range(5 * FAILURES_PER_CYCLE))
    )
    world.submit("good", 2, gpus=1, namespace="good")
    turns = [batch for _ in range(2) for batch in run_cycle(world.cluster, world.now)]
    assert next(index for index, batch in enumerate(turns) if batch) < 2 * FAILURES_PER_CYCLE + 10
    world.settle()
    world.delete("Pod", "good-0", "good-1")
    world.cluster.settle(world.now)
    assert not world.cluster.lines.awake and world.reason("flood-2499") == "Unschedulable"


@pytest.mark.parametrize("parse", [parse_quantity, parse_duration])
@given(text=st.text() | st.text("0123456789.eE+-KMGimsdh ٣\n"))
def test_a_parser_gives_a_number_or_names_the_text(parse, text):
    try:
        assert abs(parse(text)) < 10**400
    except ValueError as error:
        assert "is not a" in str(error)


cells = st.sampled_from(["1", "8", "-1", "0", "", "1e400", "nan", "x", "1.5", '"', "9" * 30, "\0", "a|b"])
HEADERS = ["sn,cpu_milli,memory_mib,gpu", "name,cpu_milli,memory_mib,num_gpu,creation_time,deletion_time,gpu_spec"]


@given(rows=st.lists(st.lists(cells, max_size=10), max_size=3), header=st.sampled_from(["; MaxProcs: 2", *HEADERS]))
def test_a_trace_is_read_or_refused_with_its_place(tmp_path_factory, rows, header):
    path = tmp_path_factory.getbasetemp() / ("trace.csv" if header in HEADERS else "trace.swf")
    path.write_text("\n".join([header, *(("," if header in HEADERS else " ").join(row) for row in rows)]))
    try:
        assert len(load([path]).workloads) <= len(rows)
    except InputError as error:
        assert str(error).startswith(str(path))


def test_selectors_that_cannot_be_indexed_are_limited(world, monkeypatch):
    monkeypatch.setattr("muster.cluster.queries.MOST_ALIKE", 3)
    world.nodes(9)
    for index in range(4):
        others = {"matchExpressions": [{"key": "job", "operator": "NotIn", "values": [str(index)]}]}
        rule = {"podAntiAffinity": {m.REQUIRED: [{"labelSelector": others, "topologyKey": m.HOST}]}}
        world.lone(f"j{index}", labels={"job": str(index)}, affinity=rule)
    assert_unharmed(world)
    assert [world.placed(f"j{index}") for index in range(4)] == [["n1"], ["n2"], ["n3"], []]
    assert world.reason("j3-0") == "Unsupported"


@pytest.mark.parametrize("depth", [3, 99, 100, 101, 9000])
def test_json_is_cut_only_where_it_is_nested_too_deeply(depth):
    text = b'{"a":"[{\\"\\\\","b":' + b"[" * depth + b"]" * depth + b',"c":{"d":"]}"}}'
    kept = min(depth, 99)
    inner = "[" * kept + "null" * (depth > kept) + "]" * kept
    assert json.loads(shallow(text)) == {"a": '[{"\\', "b": json.loads(inner), "c": {"d": "]}"}}
