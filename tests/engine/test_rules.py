"""A policy's rules, and the queues that they create."""

import contextlib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.api.objects import Requirement
from muster.api.template import fill_selector, parse_selector
from muster.engine import offspring
from tests.support import manifests as m
from tests.support.world import World


def rule(name="only", *, require=None, set=None, **when):
    return {"name": name, "when": when, "require": require or {}, "set": set or {}}


def reachable(policy, nodes, namespace=None, pod=None):
    """The nodes that such pods get, when there are enough of them for all."""
    world = World()
    world.apply(policy, m.namespace("default", namespace), *(m.node(name, 1, each) for name, each in nodes.items()))
    world.lone("job", len(nodes), gpus=1, labels=pod or {})
    world.settle()
    return " ".join(world.placed("job"))


NODES = {"a": {"org": "a", "ssd": ""}, "b": {"org": "b"}, "free": {"ssd": ""}}
FENCE = rule(require={"org": ["!org"]})


@pytest.mark.parametrize(
    ("rules", "nodes"),
    [
        ([rule(require={"org": ["org=b", "!org"]})], "b free"),
        ([rule(require={"org": ["org"], "disk": ["ssd"]})], "a"),
        ([FENCE, rule(namespace="org", require={"org": ["org={namespace.org}"]})], "a"),
        ([FENCE, rule(namespace="org=b", require={"org": []})], "free"),
        ([FENCE, rule(namespace="org=a", require={"org": []})], "a b free"),
        ([FENCE, rule(pod="org", require={"org": []})], "free"),
        ([FENCE, rule(pod="!nothing", require={"org": ["org"]})], "free"),
        ([FENCE, rule(require={"org": ["org={pod.org}"]})], "free"),
        ([FENCE, rule(namespace="org!={pod.org}", require={"org": []})], "free"),
        ([rule(require={"org": ["org={pod.org}"]})], "b"),
        ([rule(require={"org": ["org={pod.org}"]}), FENCE], "free"),
        ([rule(require={"org": ["org!={pod.missing}"]})], ""),
        ([rule(require={"org": ["org={pod.missing}", "!org"]})], "free"),
        ([rule(require={"org": ["org in ({pod.list})"]})], ""),
    ],
)
def test_slots(rules, nodes):
    assert reachable(m.policy(rules=rules), NODES, {"org": "a"}, {"org": "b", "list": "a,b"}) == nodes


def test_a_message_names_the_rule_and_edits_take_effect_at_once(world):
    own = rule("own", namespace="org", require={"org": ["org={namespace.org}"]})
    world.apply(m.policy(rules=[FENCE | {"name": "fence"}, own]), m.namespace("default"))
    world.apply(*(m.node(name, 8, {"org": name}) for name in "ab"))
    world.lone("job", 2, gpus=8)
    world.settle()
    assert "2 nodes are ruled out by the rule fence of policy default" in world.message("job-0")
    world.apply(m.namespace("default", {"org": "b"}))
    world.settle()
    assert world.placed("job") == ["b"] and "rule own" in world.message("job-1")
    world.apply(m.policy())
    world.settle()
    assert world.placed("job") == ["a", "b"] and world.evicted == []


def test_set_fills_only_what_the_workload_left_open(world):
    world.nodes(1)
    rules = [rule(set={"maxRuntime": "1h", "preemptible": False}), rule(set={"maxRuntime": "1m", "queue": "a"})]
    world.apply(m.policy(rules=rules), m.queue("a", guaranteed={m.GPU: 1}), m.queue("b"))
    world.lone("open", 2, gpus=1)
    world.submit("own", 1, gpus=1, spec={"maxRuntime": "2h", "preemptible": True, "queue": "b"})
    world.lone("evader", queue="default")
    world.settle()
    assert (world.reason("open-1"), world.reason("evader-0")) == ("NotWithinGuarantee", "NamespaceNotAllowed")
    assert world.status("own")["queue"] == "b" and world.bound("own") == 1
    world.restart()
    world.settle(62)
    assert world.evicted == ["open-0"]


def test_set_strategy(world):
    world.nodes(2)
    world.apply(m.policy(rules=[rule(pod="web", set={"strategy": "Spread"})]))
    world.lone("web", 2, gpus=1, labels={"web": ""})
    world.lone("batch", 2, gpus=1)
    world.settle()
    assert world.placed("web") == ["n1", "n2"] and len(set(world.placed("batch"))) == 1


def test_a_pools_rules_apply_only_there(world):
    rules = [rule(require={"disk": ["ssd"]}, set={"maxRuntime": "1m"})]
    world.apply(m.policy("x", nodeSelector={"matchLabels": {"org": "a"}}, rules=rules))
    world.apply(m.queue("default", pools={"x": {}}), m.node("x1", 8, {"org": "a"}), m.node("x2", 8, NODES["a"]))
    world.apply(m.node("n1"))
    world.lone("job", 3, gpus=8)
    world.settle()
    assert world.placed("job") == ["n1", "x2"]
    world.settle(62)
    assert world.placed("job") == ["n1"]


@pytest.mark.parametrize(
    "broken",
    [
        rule(pod="a in b"),
        rule(namespace="{pod.key}=1"),
        rule(require={"org": ["org={user.name}"]}),
        rule(require={"org": ["org=a,"]}),
        rule(set={"queue": "a"}),
    ],
)
def test_a_rule_that_cannot_be_read_stops_its_pool_and_no_other(world, broken):
    world.apply(m.queue("default", pools={"x": {}}), m.node("x1", 8, {"org": "a"}), m.node("n1"))
    world.apply(m.policy("x", nodeSelector={"matchLabels": {"org": "a"}}, rules=[broken]))
    world.lone("any", 2, gpus=8)
    world.lone("there", gpus=1, nodeSelector={"org": "a"})
    world.settle()
    assert world.placed("any") == ["n1"]
    assert world.reason("there-0") == "PolicyInvalid" and "rule only" in world.message("there-0")


def test_nothing_falls_into_another_queue_when_the_rule_that_gives_queues_cannot_be_read(world):
    world.apply(m.policy("x", nodeSelector={}), m.node("x1"), *(m.queue(q, pools={"x": {}}) for q in ("default", "a")))
    world.apply(m.policy(rules=[rule(set={"queue": "{namespace}"})]))
    world.lone("open", gpus=1)
    world.lone("named", gpus=1, queue="a")
    world.settle()
    assert world.binds == ["named-0"] and world.reason("open-0") == "PolicyInvalid"


BY_TEAM = rule(set={"queue": "team-{pod.team}", "parentQueue": "teams"})


def test_a_rule_asks_for_a_queue_made_from_the_template(world):
    world.nodes(1)
    template = {"limit": {m.GPU: "1"}, "maxRuntime": "1h"}
    world.apply(m.policy(rules=[BY_TEAM]), m.queue("teams", childTemplate=template))
    world.lone("job", 2, gpus=1, labels={"team": "a"})
    world.settle()
    [made] = offspring.missing(world.cluster)
    assert made["metadata"]["name"] == "team-a" and made["spec"] == template | {"parent": "teams"}
    made["metadata"]["generation"] = 1
    world.apply(made)
    world.settle()
    queue = world.cluster.queues.by_name["team-a"]
    assert world.bound("job") == 1 and not offspring.missing(world.cluster) and not offspring.is_disposable(queue)
    world.delete("Pod", "job-0", "job-1")
    world.settle()
    assert offspring.is_disposable(queue)
    world.edit("Queue", "team-a", metadata={"generation": 2})
    assert not offspring.is_disposable(queue)


@pytest.mark.parametrize(("team", "parent"), [("Not_A_Name", {}), ("a" * 250, {}), ("a", {"namespaces": ["other"]})])
def test_no_queue_is_made_that_could_not_be_used(world, team, parent):
    world.apply(m.policy(rules=[BY_TEAM]), m.queue("teams", **parent))
    world.lone("job", labels={"team": team})
    world.settle()
    assert offspring.missing(world.cluster) == []


KEYS = st.sampled_from(["a", "in", "notin", "a.b/c-d", "x_1", "org-{pod.a/b}"])
VALUES = st.sampled_from(["", "1", "in", "A-b.c", "{namespace.org}"])
FORMS = {
    "_K_": "Exists",
    "_!_K_": "DoesNotExist",
    "_K_=_V_": "In",
    "_K_==_V_": "In",
    "_K_!=_V_": "NotIn",
    "_K _in_(_V_,_V_)_": "In",
    "_K _notin_(V)_": "NotIn",
}


@given(st.lists(st.tuples(st.sampled_from(list(FORMS)), KEYS, VALUES, st.sampled_from(["", " ", "\n "])), max_size=4))
def test_a_selector_reads_back_as_written(parts):
    text = ",".join(form.replace("_", gap).replace("K", key).replace("V", value) for form, key, value, gap in parts)
    expected = (Requirement(key, FORMS[form], (value,) * form.count("V")) for form, key, value, _ in parts)
    assert parse_selector(text) == tuple(expected)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"a1 ,=!<>(){}/.\né", " in ", "{pod.a}"]), max_size=8).map("".join), st.text())
def test_any_text_is_refused_or_keeps_its_structure_whatever_fills_it(text, label):
    selector = ()
    with contextlib.suppress(ValueError):
        selector = parse_selector(text)
        assert bool(selector) == bool(text.strip())
    filled = fill_selector(selector, {"pod": {"a": label}})
    assert [(each.operator, len(each.values)) for each in filled] == [(e.operator, len(e.values)) for e in selector]


ERDA_NODES = {
    "acme": {"org": "acme", "job": ""},
    "acme-prod": {"org": "acme", "workspace": "prod", "stateless-service": ""},
    "bigdata": {"bigdata-job": ""},
    "edge": {"location": "edge", "job": ""},
    "job": {"job": ""},
    "locked": {"job": "", "locked": ""},
    "platform": {"platform": "", "org": "acme"},
    "services": {"stateless-service": "", "stateful-service": ""},
}


@pytest.mark.parametrize(
    ("namespace", "pod", "nodes"),
    [
        ({}, {}, "bigdata job services"),
        ({}, {"role": "job"}, "job"),
        ({}, {"role": "bigdata-job"}, "bigdata"),
        ({}, {"role": "stateful-service"}, "services"),
        ({}, {"location": "edge"}, "edge"),
        ({"org": "acme"}, {}, "acme"),
        ({"org": "other"}, {}, ""),
        ({"org": "acme", "workspace": "prod"}, {"role": "stateless-service"}, "acme-prod"),
        ({"platform": "", "org": "other"}, {}, "platform"),
        ({}, {"host": "edge", "role": "bigdata-job"}, "edge"),
        ({}, {"host": "locked", "locked": "", "role": "locked"}, ""),
        ({}, {"host": "acme", "org": "acme"}, ""),
        ({}, {"platform": "", "org": "acme", "workspace": "prod"}, "bigdata job services"),
    ],
)
def test_erdas_scheme(namespace, pod, nodes):
    def dice(labels):
        return {f"dice/{key}": value for key, value in labels.items()}

    policy = yaml.safe_load((Path(__file__).parents[2] / "examples/erda.yaml").read_text())
    labelled = {name: dice(labels) for name, labels in ERDA_NODES.items()}
    assert reachable(policy, labelled, dice(namespace), dice(pod)) == nodes
