from pathlib import Path

from tests.support import manifests as m
from tests.support.live import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_pools_rules_and_the_queues_that_rules_make(live):
    def queues():
        return {each["metadata"]["name"]: each["spec"] for each in live.get("Queue")["items"]}

    def row(name):
        return live.kubectl("get", "schedulingpolicies", name, "--no-headers").split()

    live.kubectl("apply", "-f", str(EXAMPLES / "erda.yaml"), "-f", str(EXAMPLES / "pools.yaml"))
    h100 = {"example.com/gpu": "h100"}
    by_team = {"name": "teams", "set": {"queue": "team-{pod.team}", "parentQueue": "teams"}}
    live.patch("SchedulingPolicy", "default", {"spec": {"rules": [by_team]}})
    live.create(
        m.policy("later", nodeSelector={"matchLabels": h100}),
        m.queue("teams", childTemplate={"limit": {m.GPU: 4}, "pools": {"h100": {}}}),
        m.node("cpu", 0),
        m.node("h100", 8, h100),
        m.pod("outsider", gpus=1),
        *(m.pod(name, gpus=4, labels={"team": name[0]}) for name in ("a-0", "a-1")),
        *(m.pod(team, labels={"team": team}) for team in "bc"),
    )
    live.start("--keep-empty-queues=1s")
    eventually(lambda: live.bound("a") == live.bound("b") == live.bound("c") == 1)
    assert queues()["team-a"]["parent"] == "teams"
    live.patch("Queue", "team-b", {"spec": {"weight": 2}})
    live.delete("Pod", "b")
    live.delete("Pod", "c")

    eventually(lambda: (live.reason("Pod", "outsider"), live.reason("Pod", "a-1")) == ("PoolNotAllowed", "QueueLimit"))
    eventually(lambda: row("h100")[:5] == ["h100", "1", "4/8", m.GPU, "main"])
    assert row("h100")[5:7] == [live.status("SchedulingPolicy", "h100")["leader"], "True"]
    assert "h100" in eventually(lambda: live.condition("SchedulingPolicy", "later", of=["Overlap"]))["message"]
    eventually(lambda: "team-c" not in queues())
    assert queues().keys() == {"research", "teams", "team-a", "team-b"}
