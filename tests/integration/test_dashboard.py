import json
import time
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from muster.sandbox.processes import free_ports
from muster.service.gauges import of_pools
from tests.support import manifests as m
from tests.support.browser import chromium, serving
from tests.support.live import eventually
from tests.support.world import World

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=40_000)


@pytest.fixture
def page():
    """It must raise no error, and the page's policy must have nothing to block."""
    with chromium() as browser:
        page, problems = browser.new_page(viewport={"width": 1400, "height": 1000}), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
        assert problems == []


def get(url, view, **headers):
    with urllib.request.urlopen(urllib.request.Request(f"{url}/api/v1/{view}", headers=headers), timeout=30) as reply:
        return json.load(reply)


def start(live):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    return live.start(f"--dashboard={address}"), f"http://{address}"


def test_the_page_follows_a_cluster_on_the_leader_and_on_a_standby(live, page):
    leader, url = start(live)
    page.goto(url)
    expect(page.locator("#nodes .empty")).to_be_visible()
    expect(page.locator("#waiting")).to_contain_text("No group is waiting.")

    live.nodes(2, labels={"example.com/rack": "r1"})
    live.create(m.queue("lab"), m.queue("vision", parent="lab", guaranteed={m.GPU: 8}, limit={m.GPU: 32}))
    live.create(*m.gang("brief", 1, annotations={"sandbox.muster.dev/run-for": "1s"}))
    live.create(*m.gang("low", 2, gpus=8, queue="vision", priorityClassName="low"), m.pod("lost", queue="nowhere"))
    eventually(lambda: live.bound("low") == 2)
    live.create(m.pod("high", gpus=8, queue="vision", priorityClassName="high"))
    live.create(*m.gang("large", 3, gpus=8, queue="vision"))
    standby, standby_url = start(live)

    for address in (url, standby_url):
        if address == standby_url:
            expect(page.locator("#standby")).to_be_hidden()
            page.goto(address)
            expect(page.locator("#standby")).to_contain_text("This replica is a standby.")
        expect(page.locator("#started")).to_contain_text("default/high")
        expect(page.locator("#evicted")).to_contain_text("for pod high")
        expect(page.locator("#finished .entry")).to_contain_text(["default/brief"])
        expect(page.locator("#refused")).to_contain_text("Queue nowhere does not exist.")
        expect(page.locator("#waiting .entry", has_text="default/large")).to_contain_text("Unschedulable")
        cells = page.locator("#queues tr", has_text="vision").locator("td")
        expect(cells).to_have_text(["vision", "", "8", "16", "8", "32", "1", "1"])
        expect(page.locator("canvas")).to_have_attribute("aria-label", "Pool default: 2 nodes · 8 used, 8 free")
    assert get(url, "activity")["finished"][0]["at"] and not get(standby_url, "activity")["finished"][0]["at"]
    assert live.http(leader, "/api/v1/queues")[0] == 404

    assert live.stop(standby) == 0
    expect(page.locator("#trouble")).to_contain_text("Muster does not answer.")
    expect(page.locator("#started")).to_contain_text("default/high")


def test_5000_nodes_are_drawn_lists_are_capped_and_names_stay_text(page):
    world = World()
    world.apply(*(m.node(f"n{index}", 8, {"example.com/rack": f"r{index // 40}"}) for index in range(5000)))
    world.apply(m.queue("lab", limit={m.GPU: 8}), *(m.queue(f"team-{index}", parent="lab") for index in range(100)))
    world.lone("many", 300, gpus=8, queue="team-1")
    world.lone(MARKUP, gpus=8, queue=MARKUP)
    world.lone("last", gpus=8, queue="team-2")
    world.settle()
    with serving(world.cluster) as url:
        page.goto(url)
        expect(page.locator("#nodes small")).to_have_text(f"5,000 with {m.GPU} · by example.com/rack")
        page.locator("canvas").hover(position={"x": 2, "y": 41})
        expect(page.locator("#tip")).to_contain_text("n0 in r0")
        expect(page.locator("#waiting small")).to_have_text("200 of 300 groups")
        expect(page.locator("#waiting")).to_contain_text("default/last-0")
        expect(page.locator("#refused")).to_contain_text(f"No queue can be named '{MARKUP}'")
        assert page.locator("main img").count() == 0

        expect(page.locator("#queues small")).to_contain_text("2 of 102")
        page.get_by_role("button", name="lab").click()
        expect(page.locator("#queues tr")).to_have_count(103)
        page.get_by_role("button", name="lab").click()
        page.get_by_role("searchbox").fill("team-2")
        expect(page.locator("#waiting .entry")).to_have_count(1)
        expect(page.locator("#queues small")).to_contain_text("12 of 102")
        page.locator("#resource").select_option("cpu")
        expect(page.locator("#totals")).to_contain_text("of 480,000 cpu")


def test_idle_room_is_told_apart_as_held_stranded_and_unavailable():
    def gauges():
        """Capacity, idle and stranded."""
        return [sample.value for family in of_pools(world.cluster) for sample in family.samples]

    world = World()
    world.nodes(3)
    world.edit("Node", "n3", spec={"unschedulable": True})
    world.lone("first", gpus=6)
    world.settle()
    with serving(world.cluster) as url:
        room = get(url, "nodes")["resources"][m.GPU]
    assert room == {
        "capacity": [8, 8, 8],
        "used": [6, 0, 0],
        "held": [0, 0, 0],
        "stranded": [2, 0, 0],
        "unavailable": [0, 0, 8],
    }
    assert gauges() == [24, 18, 2]

    world.edit("Pod", "first-0", spec={"activeDeadlineSeconds": 86400})
    world.submit("large", 2, gpus=8)
    world.settle()
    world.settle(3600)
    with serving(world.cluster) as url:
        room = get(url, "nodes")["resources"][m.GPU]
        assert get(url, "waiting")["waiting"]["groups"][0]["holding"]
    assert (room["held"], room["stranded"]) == ([2, 8, 0], [0, 0, 0])
    assert gauges() == [24, 18, 0]


def test_viewers_share_a_view_and_must_use_a_loopback_name():
    with serving(World().cluster) as url:
        began = time.monotonic()
        builds = {get(url, "queues")["at"] for _ in range(20)}
        assert len(builds) <= 1 + time.monotonic() - began
        for host in ("localhost:9", "[::1]:9", "127.0.0.1"):
            assert get(url, "replica", Host=host)["leads"] == ["main"]
        for host in ("example.com", "localhost.example.com:9", "127.0.0.1.example.com", "localhost:x"):
            with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
                get(url, "replica", Host=host)
            assert "default-src 'none'" in refusal.value.headers["Content-Security-Policy"]
