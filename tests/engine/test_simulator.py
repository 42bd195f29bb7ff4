import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from muster.cli.main import main
from tests.support import manifests as m
from tests.support.manifests import GPU

ROOT = Path(__file__).parents[2]
SWF = "; MaxNodes: 4\n1 0 -1 100 4\n2 10 -1 50 2 -1 -1 -1 -1\n3 10 -1 -1 2\n4 20 -1 10 5\n"
NODES = "sn,cpu_milli,memory_mib,gpu,model\nn1,64000,1000,2,T4\nn2,64000,1000,2,V100\n"
PODS = (
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
    "a,1000,1,2,1000,V100|P100,0,60,0\nb,1000,1,1,460,V100,0,30,\n"
)


def timed(run_for, after="0s"):
    return {"annotations": {"sandbox.muster.dev/run-for": run_for, "sandbox.muster.dev/submit-after": after}}


MANIFESTS = yaml.safe_dump_all(
    [
        m.node("n1"),
        m.priority_class("high", 9),
        m.pod_group("low", 2),
        m.job("low", 2, group="low", gpus=4, **timed("1h")),
        m.pod("high", gpus=8, priorityClassName="high", **timed("10m", after="30m")),
    ]
)


@pytest.fixture
def simulate(tmp_path):
    def run(*options, **files):
        paths = [tmp_path / ".".join(name.rsplit("_", 1)) for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        result = CliRunner().invoke(
            main, ["simulate", "-o", "json", *map(str, (*options, *paths))], catch_exceptions=False
        )
        return result.stderr if result.exit_code else json.loads(result.stdout)

    return run


def test_a_preempted_job_runs_again_and_its_lost_work_is_counted(simulate):
    result = simulate(a_yaml=MANIFESTS)
    assert (result["seconds"], result["evictions"], result["hoursLost"]) == (6000, {"Preempted": 2}, 4)
    assert result["utilisation"] == {GPU: 1}


def test_a_later_file_overrides_and_what_never_starts_says_why(simulate):
    result = simulate(
        a_yaml=yaml.safe_dump(m.queue("default")),
        b_yaml=MANIFESTS,
        c_json=json.dumps(m.queue("default", limit={GPU: 4})),
    )
    assert [(each["name"], each["reason"]) for each in result["neverStarted"]] == [
        ("default/high", "QueueLimit"),
        ("default/low", "QueueLimit"),
    ]


def test_a_job_runs_in_waves_and_until_stops_the_clock(simulate):
    waves = yaml.safe_dump_all(
        [m.node("n1"), m.pod_group("j", 2), m.job("j", 2, completions=6, group="j", gpus=4, **timed("1m"))]
    )
    assert (simulate(a_yaml=waves)["seconds"], simulate("--until=90s", a_yaml=waves)["seconds"]) == (180, 90)
    assert simulate(a_yaml=waves)["all"]["meanSlowdown"] == 1


def test_a_standard_workload_trace(simulate):
    result = simulate(a_swf=SWF)
    assert (result["seconds"], result["all"]["longestWait"], result["all"]["meanSlowdown"]) == (150, 90, 1.9)
    assert ([each["name"] for each in result["neverStarted"]], sum(result["ignored"].values())) == (
        ["default/job-4"],
        1,
    )


@pytest.mark.parametrize("between", ",;\t")
def test_a_csv_trace_keeps_to_gpu_models(simulate, between):
    result = simulate(n_csv=NODES.replace(",", between), p_csv=PODS.replace(",", between))
    assert (result["seconds"], result["all"]["longestWait"]) == (90, 60)


@pytest.mark.parametrize("files", [{"a_yaml": MANIFESTS}, {"a_swf": SWF}, {"n_csv": NODES, "p_csv": PODS}])
def test_a_file_as_people_save_it_reads_the_same(simulate, files):
    saved = {name: "\ufeff\r\n" + text.replace("\n", "\r\n\r\n") for name, text in files.items()}
    assert simulate(**saved) == simulate(**files)


def test_lists_comments_and_empty_documents_read_the_same(simulate):
    listed = {"kind": "List", "items": list(yaml.safe_load_all(MANIFESTS))}
    assert (
        simulate(a_yaml=f"---\n# note\n---\n{yaml.safe_dump(listed)}---\n")
        == simulate(a_json=json.dumps(listed))
        == simulate(a_yaml=MANIFESTS)
    )


def test_json_as_shells_and_jq_save_it_reads_the_same(simulate):
    found = [*yaml.safe_load_all(MANIFESTS), m.queue("q") | {"note": "\N{ROCKET}"}]
    joined = "\n".join(json.dumps(each, indent="\t") for each in found)
    assert (
        simulate(a_txt=joined)
        == simulate(a_json=json.dumps(found), b_json="[]")
        == simulate(a_json=joined.encode("utf-16"))
        == simulate(a_yaml=MANIFESTS)
    )


def test_what_a_kubelet_adds_and_a_snapshot_leaves_out_is_filled_in(simulate):
    node = {"kind": "Node", "metadata": {"name": "n"}, "status": {"capacity": {"cpu": 8}}}
    zero = {"kind": "PriorityClass", "metadata": {"name": "zero"}}
    job = m.job("j", 2, labels={"a": "b"}, affinity=m.apart_from({"a": "b"}), priorityClassName="zero", **timed("1m"))
    assert simulate(a_json=json.dumps([node, zero, job]))["seconds"] == 120


def test_jobs_that_get_no_pods_are_counted(simulate):
    live = m.job("live", 1) | {"metadata": {"name": "live", "uid": "u"}, "status": {"active": 1}}
    other = {"apiVersion": "example.com/v1", "kind": "Job", "metadata": {"name": "other"}}
    result = simulate(a_json=json.dumps([live, other, m.job("held", 1, job_spec={"suspend": True})]))
    assert result["ignored"] == {"Job from a cluster, without its pods": 1, "Job.example.com/v1": 1, "suspended Job": 1}


def test_an_evicted_job_stays_one_job_and_is_listed_while_it_waits(simulate):
    low, high = m.job("low", 1, gpus=8, **timed("1h")), m.job("high", 1, gpus=8, priority=9, **timed("1h", "30m"))
    files = {"a_json": json.dumps([m.node("n1"), low, high])}
    whole, early = simulate(**files), simulate("--until=1h", **files)
    assert (whole["all"]["jobs"], whole["all"]["meanSlowdown"], whole["neverStarted"]) == (2, 1.75, [])
    assert [each["message"][:24] for each in early["neverStarted"]] == ["It ran, and waits again."]


def test_the_plot_of_waits_counts_jobs_that_never_started(simulate, tmp_path):
    simulate("--report", tmp_path / "r.html", a_json=json.dumps([m.node("n1"), m.job("j", 2, gpus=8)]))
    assert '800.0,120.0"/></svg>' in (tmp_path / "r.html").read_text()  # The curve ends at half height.


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a_yaml", "kind: Pod\nmetadata: [\n", "a.yaml, line 3"),
        ("a_yaml", "kind: Node\nmetadata: {name: n}\n---\nfoo: 1", "line 4: this is not a Kubernetes object"),
        ("a_yaml", yaml.safe_dump(m.pod("p", requests={"cpu": "lots"})), "(Pod p): 'lots' is not a quantity"),
        ("a_yaml", yaml.safe_dump(m.queue("q", weight=-1)), "spec.weight"),
        ("a_yaml", yaml.safe_dump(m.job("j", 10**9)), "limit of 5,000,000 pods"),
        ("a_yaml", "[" * 99 + "]" * 99, "deeper than 64"),
        ("a_json", "[" * 100_000, "deeper than 64"),
        ("a_yaml", BOMB, "over 50,000,000 values"),
        ("a_yaml", "kind: Pöd".encode("latin-1"), "not UTF-8"),
        ("a_yaml", "kind: List\nitems: []\nkind: List\n", "line 3: a second kind"),
        ("a_json", '{\n"kind": }', "line 2, column 9"),
        ("a_yaml", yaml.safe_dump(m.queue("q", limits={GPU: 1})), "(Queue q): spec.limits: there is no such field"),
        ("a_json", '{"kind": "Snapshot", "format": 99}', "format 99"),
        ("a_swf", "1 0 0 ten 1", "line 1: the run time is 'ten'"),
        ("a_json", "\n", "a.json: it is empty"),
        ("a_csv", f"Our nodes\n{NODES}", "line 1: the first row must name the columns"),
        ("a_csv", f"{NODES}Total,128000,2000,4,\n", "line 4: this looks like a row of totals"),
        ("a_csv", NODES.replace("64000", "x", 1), "line 2: cpu_milli is 'x'"),
    ],
    ids=range(18),
)
def test_a_bad_file_is_refused_with_its_place_and_cause(simulate, name, text, words):
    assert words in simulate(**{name: text})


def test_the_report_is_one_page_in_which_names_stay_text(simulate, tmp_path):
    odd = yaml.safe_dump(m.pod("<script>", queue="<b>"))
    simulate("--report", tmp_path / "r.html", a_yaml=MANIFESTS, b_yaml=odd)
    page = (tmp_path / "r.html").read_text()
    assert page.count("<svg") == 2 and "&lt;script&gt;" in page and "<script" not in page and "http" not in page


def test_a_snapshot_of_format_1_opens(simulate):
    result = simulate(ROOT / "tests/data/snapshot-1.json")
    assert (result["all"]["jobs"], result["all"]["started"], result["neverStarted"][0]["reason"]) == (
        2,
        1,
        "Unschedulable",
    )
