import time
from pathlib import Path

from tests.support import manifests as m
from tests.support.live import eventually
from tests.support.manifests import GPU

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_every_limit_and_state_gives_its_reason_through_kubectl(live):
    live.nodes(4)
    limits = {"priorityClassLimits": {"high": {GPU: "25%"}}, "maxQueueLookback": 1, "minimumJobSize": {GPU: 1}}
    slow = {"podsPerSecond": 0.001, "burst": 1}
    terms = {"paused": {"state": "Paused"}, "private": {"namespaces": ["other"]}, "slow": {"rateLimit": slow}}
    terms |= {"narrow": {"rateLimit": slow}, "capped": {}, "deep": {}, "tiny": {}, "busy": {"maxRunningGroups": 0}}
    live.create(m.policy(limits=limits), *(m.queue(name, **spec) for name, spec in terms.items()))
    live.create(m.pod("a", gpus=1, queue="slow"), m.pod("b", gpus=9, queue="deep"))
    for name in terms:
        size, gpus = {"narrow": (2, 1), "capped": (2, 8), "tiny": (1, 0)}.get(name, (1, 1))
        live.create(*m.gang(name, size, gpus=gpus, queue=name, priorityClassName="high" if name == "capped" else ""))
    live.start()

    def reasons():
        return {row.split()[0]: row.split()[-2] for row in live.kubectl("get", "mpg", "--no-headers").splitlines()}

    expected = {"paused": "QueueClosed", "private": "NamespaceNotAllowed", "slow": "RateLimited", "busy": "QueueLimit"}
    expected |= {"narrow": "GangExceedsBurst", "capped": "PriorityClassLimit", "deep": "BeyondLookback"}
    eventually(lambda: reasons() == expected | {"tiny": "BelowMinimumSize"})
    assert live.status("PodGroup", "deep")["position"] == 2

    only = dict.fromkeys(limits) | {"maxPerCycle": {GPU: 0}}
    live.patch("SchedulingPolicy", "default", {"spec": {"cyclePeriod": "1h", "limits": only}})
    eventually(lambda: "CycleLimit" in reasons().values())


def test_a_rate_limit_paces_the_binds(live):
    live.nodes(1)
    live.create(m.policy(cyclePeriod="1h", limits={"rateLimit": {"podsPerSecond": 10, "burst": 5}}))
    live.create(*(m.pod(f"p-{index}") for index in range(25)))
    live.start()
    eventually(lambda: live.bound("p") == 25)
    binds = live.proxy.writes("/binding")
    assert binds[-1].at - binds[0].at > 1.5


def test_a_moving_line_is_no_write_storm(live):
    live.create(*(each for index in range(110) for each in m.gang(f"g{index}", 1)))
    live.start()
    eventually(lambda: live.status("PodGroup", "g99").get("position") == 100)
    live.wait_until_quiet()
    began = time.monotonic()
    for index in range(10):
        live.delete("Pod", f"g{index}-0")
        time.sleep(0.3)
    eventually(lambda: live.status("PodGroup", "g109").get("position") == 100)
    live.wait_until_quiet()
    # Rewriting every position at each of the ten moves would take a thousand.
    assert len(live.proxy.writes("podgroups", since=began)) < 300


def test_the_teams_example_runs_drains_and_remembers_its_use(live):
    live.nodes(4)
    operator = live.start()
    live.kubectl("apply", "-f", str(EXAMPLES / "teams.yaml"))
    eventually(lambda: live.bound("train", "vision") == 2)
    assert live.status("PodGroup", "train", "vision").get("queue", "vision") == "vision"

    live.patch("Queue", "research", {"spec": {"state": "Draining"}})
    eventually(lambda: live.condition("Queue", "vision", of=["Drained"]).get("reason") == "NotEmpty")
    live.kubectl("-n", "vision", "delete", "job/train")
    eventually(lambda: live.condition("Queue", "vision", of=["Drained"]).get("reason") == "Drained")

    before = live.status("Queue", "vision")["pools"]["default"]["pastUsage"]
    assert GPU in before["average"]
    live.stop(operator)
    live.start()
    live.patch("Queue", "research", {"spec": {"state": "Open"}})
    eventually(lambda: live.status("Queue", "vision")["state"] == "Open")
    assert live.status("Queue", "vision")["pools"]["default"]["pastUsage"] == before
