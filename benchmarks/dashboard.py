"""What the dashboard and a scrape cost, and whether an open page slows the binds."""

import statistics
import threading
import time
import urllib.request
from contextlib import suppress

from benchmarks import workloads
from benchmarks.arena import MUSTER, arena
from muster.sandbox.processes import LOOPBACK, free_ports
from muster.service.dashboard.server import VIEWS

PAGE_POLLS_EVERY = 2.0
SAMPLES = 3


def _get(url):
    """Milliseconds, and the body."""
    began = time.perf_counter()
    with urllib.request.urlopen(url, timeout=60) as reply:
        body = reply.read()
    return 1000 * (time.perf_counter() - began), body


def _rebuilt(url):
    """The next answer that is not the cached one."""
    _, cached = _get(url)
    while (answer := _get(url))[1] == cached:
        time.sleep(0.1)
    return answer


def _look(api, closed):
    """The page's requests. A browser would run on another machine, and take none of these cores."""
    while not closed.is_set():
        with suppress(OSError):
            for view in ("replica", *VIEWS):
                _get(f"{api}/{view}")
        closed.wait(PAGE_POLLS_EVERY)


def _report(title, api, operator):
    samples = {view: [_rebuilt(f"{api}/{view}") for _ in range(SAMPLES)] for view in VIEWS}
    samples["cached nodes"] = [_get(f"{api}/nodes") for _ in range(SAMPLES)]
    samples["/metrics"] = [_get(f"{operator.url}/metrics") for _ in range(SAMPLES)]
    figures = (
        f"{name} {statistics.median(ms for ms, _ in each):.1f} ms ({len(each[-1][1]) / 1000:.0f} kB)"
        for name, each in samples.items()
    )
    print(f"dashboard, {title}: {', '.join(figures)}.", flush=True)


def _run(nodes, gangs, queues, pages, title=None):
    """Binds a second. With a title, the times of the views are printed too, once the cluster is at rest."""
    pods = [pod for gang in gangs for pod in workloads.pods(gang, MUSTER)]
    address, closed = f"{LOOPBACK}:{free_ports(1)[0]}", threading.Event()
    api = f"http://{address}/api/v1"
    with arena() as place:
        place.session.create([*workloads.nodes(nodes), *queues, *pods])
        place.watch_binds()
        time.sleep(2)  # The API server is still busy with the creates.
        operator = place.plane.start_muster(f"--dashboard={address}")
        place.wait_for_binds(1)
        for _ in range(pages):
            threading.Thread(target=_look, args=(api, closed), daemon=True).start()
        place.wait_for_binds(len(pods))
        closed.set()
        rate = (len(pods) - 1) / (place.binds[-1] - place.binds[0])
        if title:
            too_large = (gang._replace(name=f"big-{gang.name}", requests={workloads.GPU: 9}) for gang in gangs[::5])
            place.session.create(pod for gang in too_large for pod in workloads.pods(gang, MUSTER))
            time.sleep(2 + len(pods) / 1000)
            _report(title, api, operator)
    return rate


def measure():
    gangs, queues = workloads.queue_tree((4,))
    _run(16, gangs[:100], queues, 0, "16 nodes, 4 queues, 100 pods running and 20 waiting")
    gangs, queues = workloads.queue_tree((4, 5, 5, 9))
    title = "5,000 nodes, 1,024 queues, 5,000 pods running and 1,000 waiting"
    rates = {0: [], 1: []}
    for run, pages in enumerate((1, 0, 0, 1)):  # In this order, a drift in the machine's speed favours neither.
        rates[pages].append(_run(workloads.NODES, gangs, queues, pages, title if run == 3 else None))
    alone, watched = (" and ".join(f"{rate:.0f}" for rate in each) for each in rates.values())
    ratio = sum(rates[1]) / sum(rates[0])
    print(f"dashboard: {watched} pods/s with a page open, {alone} without. {ratio:.0%}.", flush=True)
