import json
import time

import msgspec
import pytest

from tests.support import manifests as m
from tests.support.live import eventually


def test_nothing_is_written_until_every_kind_is_loaded(live):
    live.nodes(1)
    live.create(m.queue("q"), m.pod("resident", gpus=8, nodeName="n1"), m.pod("p", gpus=8))
    slow = live.proxy.inject(r"GET /api/v1/pods\?limit", delay=4)
    operator = live.start(wait=False)
    eventually(lambda: slow.hits)
    assert live.http(operator, "/readyz")[0] == 503
    eventually(lambda: live.reason("Pod", "p") == "Unschedulable")
    listed = next(request.at for request in live.proxy.requests if "/pods?limit" in request.url)
    assert live.proxy.writes()[0].at > listed + 4


def test_a_relist_notices_what_was_deleted_meanwhile(live):
    live.nodes(1)
    live.create(m.pod("resident", gpus=8, nodeName="n1"), m.pod("p", gpus=8))
    live.start()
    live.proxy.hang("pods")
    live.delete("Pod", "resident")
    live.session.wait(live.proxy.end_watches("pods", expired=True))
    eventually(lambda: live.bound("p"))
    assert sum("/pods?limit" in request.url for request in live.proxy.requests) == 2


def test_a_list_is_read_page_by_page_and_starts_over_when_its_token_expires(live):
    live.create(*(m.node(f"a{index}", 0) for index in range(1001)), m.node("z", 8), m.pod("p", gpus=8))
    expired = live.proxy.inject("nodes.*continue=", status=410, times=1)
    live.proxy.inject("nodes.*continue=", status=500, skip=1, times=2)
    live.start()
    eventually(lambda: live.bound("p"))
    assert expired.hits == 1
    assert sum(each.url.endswith("/nodes?limit=500") for each in live.proxy.requests) == 2


def test_an_object_nested_thousands_deep_harms_nobody(live):
    def claim(name):
        opaque = {"driver": "example.com", "parameters": msgspec.Raw(b'{"a":' + b"[" * 4000 + b"]" * 4000 + b"}")}
        spec = {"devices": {"config": [{"opaque": opaque}]}}
        metadata = {"name": name, "namespace": "default"}
        manifest = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": metadata, "spec": spec}
        live.session.create([manifest])

    live.nodes(1)
    claim("listed")
    try:
        live.start()
        claim("watched")
        time.sleep(0.5)
        live.create(m.pod("p"))
        eventually(lambda: live.bound("p"))
        assert "Traceback" not in live.log
    finally:
        live.kubectl("delete", "resourceclaims", "--all")


def test_a_dropped_or_hung_watch_is_resumed_without_a_list(live):
    live.nodes(1)
    operator = live.start("--watch-timeout=3")
    live.session.wait(live.proxy.end_watches("pods"))
    live.create(m.pod("first"))
    eventually(lambda: live.bound("first"))
    live.proxy.hang("pods")
    live.create(m.pod("second"))
    assert 'muster_cache_age_seconds{kind="pods"}' in live.http(operator, "/metrics")[1]
    eventually(lambda: live.bound("second"), timeout=10)
    assert sum("/pods?limit" in request.url for request in live.proxy.requests) == 1


def test_a_failing_watch_fails_readiness_and_nothing_starts_on_stale_data(live):
    live.nodes(1)
    operator = live.start()
    live.proxy.inject("GET /api/v1/nodes", status=429, times=3)
    denied = live.proxy.inject("GET /api/v1/nodes", status=403)
    live.session.wait(live.proxy.end_watches("nodes"))
    eventually(lambda: denied.hits)
    live.create(m.pod("p"))
    time.sleep(1)
    assert live.http(operator, "/readyz") == (503, "not up to date: nodes\n")
    assert live.proxy.writes() == []
    live.proxy.faults.clear()
    eventually(lambda: live.bound("p"))


def test_a_rotated_token_is_picked_up(live):
    def use_token_bound_to(secret):
        live.kubectl("-n", "muster-system", "create", "secret", "generic", secret)
        bound = "--bound-object-kind=Secret", f"--bound-object-name={secret}"
        config = json.loads(live.kubeconfig.read_text())
        config["users"][0]["user"]["token"] = live.kubectl(
            "-n", "muster-system", "create", "token", "muster", *bound
        ).strip()
        live.kubeconfig.write_text(json.dumps(config))

    live.nodes(1)
    use_token_bound_to("old")
    live.start()
    use_token_bound_to("new")
    live.kubectl("-n", "muster-system", "delete", "secret", "old")
    eventually(lambda: "401" in live.log)
    live.create(m.pod("p"), m.policy())
    eventually(lambda: live.bound("p") and live.reason("SchedulingPolicy", "default") == "Ready")


@pytest.mark.parametrize("hears_more", [True, False])
def test_a_new_leader_repeats_a_slow_listing_only_if_its_watch_cannot_show_that_it_is_current(live, hears_more):
    def asked(ending):
        return sum(request.url.endswith(ending) and "/pods?" in request.url for request in live.proxy.requests)

    live.nodes(1)
    live.proxy.inject(r"GET /api/v1/pods\?limit=500", skip=1, delay=3.1)
    live.proxy.inject("/pods.*timeoutSeconds=3$", status=0 if hears_more else 410)
    leader, _ = live.start(), live.start()
    live.proxy.hang("pods")
    live.create(m.pod("resident", gpus=8, nodeName="n1"))
    leader.process.terminate()
    eventually(lambda: asked("timeoutSeconds=3"))
    live.create(m.pod("p", gpus=8))
    eventually(lambda: live.reason("Pod", "p") == "Unschedulable")
    assert asked("limit=500") == (2 if hears_more else 3)
