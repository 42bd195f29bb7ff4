import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml

from muster.engine import placement, turn
from muster.service.scheduler import Options, Scheduler
from tests.support import manifests as m
from tests.support.live import eventually

ROOT = Path(__file__).parents[2]


def promtool(*arguments, stdin=None):
    command = [shutil.which("promtool") or ROOT / ".venv/debian/usr/bin/promtool", *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_alerts_and_panels_are_valid_and_use_metrics_that_exist(live, tmp_path):
    live.nodes(2)
    live.create(m.queue("team", guaranteed={m.GPU: 8}, limit={m.GPU: 16}))
    operator = live.start("--log-format=json")
    live.create(
        m.pod("hog", requests={"cpu": 96}, nodeName="n1", schedulerName="other"),
        m.pod("low", gpus=8, requests={"cpu": 1}),
    )
    eventually(lambda: live.checker.binds)
    live.create(*m.gang("owed", 1, gpus=8, requests={"cpu": 1}, queue="team"), m.pod("big", gpus=9, queue="team"))
    eventually(lambda: live.events("owed")[-1:] == ["Scheduled"] and live.reason("Pod", "big"))
    expected = [
        'muster_waiting_groups{queue="team",reason="QueueLimit"} 1.0',
        'muster_queue_allocated{pool="default",queue="team",resource="nvidia.com/gpu"} 8.0',
        'muster_accelerators_stranded{pool="default",resource="nvidia.com/gpu"} 8.0',
        'muster_evictions_total{cause="Reclaimed"} 1.0',
        "muster_time_to_start_seconds_count 2.0",
        'muster_leader{shard="main"} 1.0',
    ]
    eventually(lambda: set(expected) <= set(live.http(operator, "/metrics")[1].splitlines()), timeout=10)
    scraped = live.http(operator, "/metrics")[1]
    promtool("check", "metrics", stdin=scraped)

    panels = json.loads((ROOT / "monitoring/grafana.json").read_text())["panels"]
    queries = [each["expr"].replace("$__rate_interval", "5m") for panel in panels for each in panel["targets"]]
    rules = [{"record": f"panel:{index}", "expr": each} for index, each in enumerate(queries)]
    (tmp_path / "panels.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", ROOT / "monitoring/alerts.yaml", tmp_path / "panels.yaml")
    promtool("test", "rules", ROOT / "tests/data/alerts-test.yaml")
    used = set(re.findall(r"muster_\w+", " ".join(queries) + (ROOT / "monitoring/alerts.yaml").read_text()))
    assert used <= set(re.findall(r"muster_\w+", scraped))

    records = [json.loads(line) for line in live.log.splitlines()]
    assert {("default/low", "Reclaimed"), ("default/owed", "Scheduled")} <= {
        (r.get("group"), r.get("reason")) for r in records
    }


@contextmanager
def in_this_process(live):
    scheduler = Scheduler(live.session.client, Options(("127.0.0.1", 0), ("muster",), 15, 30, 3600, audit_period=0.2))
    running = live.session.start(scheduler.run())

    async def stop():
        scheduler.stop()

    try:
        eventually(lambda: scheduler.may_write)
        yield scheduler
    finally:
        live.session.wait(stop())
        running.result(30)


def test_books_that_are_wrong_are_rebuilt(live, caplog):
    async def spoil():
        scheduler.cluster.nodes.free[m.GPU][:] = 0

    live.nodes(1)
    with in_this_process(live) as scheduler:
        live.session.wait(spoil())
        live.create(m.pod("job", gpus=8))
        eventually(lambda: live.bound("job") == 1 and scheduler.current)
    assert "the use of node n1 is not that of its pods" in caplog.text


def test_a_group_over_which_the_engine_fails_is_set_aside_and_the_others_start(live, caplog, monkeypatch):
    def place(attempt, step, *rest):
        if step.asks[0].pods[0].name == "cursed":
            raise ZeroDivisionError
        return placement.place(attempt, step, *rest)

    monkeypatch.setattr(turn, "place", place)
    live.nodes(1)
    live.create(m.pod("cursed"), m.pod("innocent"))
    with in_this_process(live):
        eventually(lambda: live.bound("innocent") and live.reason("Pod", "cursed") == "Unsupported")
    assert caplog.text.count("The turn of default/cursed failed") == 1
