"""`replay --conf`, `dagpool size`, and their web page."""

import random
import shutil
from pathlib import Path

import pytest

import dagpool
from dagpool._workloads.importing.spark_usage import crowds
from support.spark_logs import added, event, job, saved

MEAN = "mean_job_duration_s"
ALLOCATION = "spark.dynamicAllocation."


def dynamic(idle):
    names = "enabled minExecutors maxExecutors executorIdleTimeout shuffleTracking.timeout"
    values = True, 1, 4, idle, idle
    return {ALLOCATION + name: value for name, value in zip(names.split(), values, strict=True)}


ELASTIC = {
    "fixed": {f"{ALLOCATION}enabled": False, "spark.executor.instances": 4},
    "idle30": dynamic("30s"),
    "idle5": dynamic("5s"),
}
# Eight tasks of a second take four on these two slots.
WAVES = [added(2), *job(0, 0, *[(at, at + 1000) for at in (0, 1000, 2000, 3000) for _ in "ab"])]


def predicted(source, **options):
    (own,) = dagpool.replay(source, **options)["schedulers"].values()
    return own


def properties(**given):
    named = {f"spark.{key.replace('_', '.')}": value for key, value in given.items()}
    return event("EnvironmentUpdate", Spark_Properties=named)


def computing(events, share):
    def with_cpu(own):
        info = own.get("Task Info")
        ns = info and round(1e6 * share * (info["Finish Time"] - info["Launch Time"]))
        return own | {"Task Metrics": {"Executor CPU Time": ns}} if info else own

    return [properties(master="local[2]"), *map(with_cpu, events)]


@pytest.mark.parametrize("source", ["idle30", "idle5"])
@pytest.mark.parametrize("other", ELASTIC)
def test_a_real_run_under_dynamic_allocation_predicts_the_others(shared, source, other):
    on_spark = dagpool.replay(shared / f"elastic-runs/{other}.gz")["recorded"]
    own = predicted(shared / f"elastic-runs/{source}.gz", conf=ELASTIC[other])
    assert own[MEAN] == pytest.approx(on_spark[MEAN], rel=0.15)
    assert own["slot_hours"] == pytest.approx(on_spark["slot_hours"], rel=0.1)


def test_the_delays_are_fitted_and_stay_in_the_workload(shared):
    workload = dagpool.import_workload(log := shared / "elastic-runs/idle5.gz", quiet=True)
    executors = workload.to_dict()["recording"][0]["executors"]
    assert (executors["slots"], executors["manager"]) == (4, "standalone")
    assert executors["startup_ms"] == pytest.approx(4700, abs=200)
    assert executors["removal_ms"] == pytest.approx(5100, abs=50)
    assert 300 < executors["warmup_ms"] < 700
    assert predicted(workload, conf=dynamic("9s")) == predicted(log, conf=dynamic("9s"))
    assert predicted(log, idle_timeout=30_000)[MEAN] == predicted(log, conf=dynamic("30s"))[MEAN]


def test_a_log_without_a_start_up_time_needs_it_given():
    conf = {f"{ALLOCATION}enabled": "true", f"{ALLOCATION}minExecutors": "1"}
    with pytest.raises(ValueError, match="give that with --startup"):
        dagpool.replay(saved(WAVES), conf=conf)
    # One more executor is requested at 1 s and comes at 1.5 s. The need has fallen by the next.
    own = predicted("log", conf=conf, startup="500ms")
    assert (own[MEAN], own["slot_hours"] * 3600) == (3, pytest.approx(2 * 3 + 2 * 1.5))


@pytest.mark.parametrize(
    ("conf", "seconds"),
    [
        (["spark.executor.instances=4"], 1),
        ([" Spark.Executor.Cores = 4 "], 2),
        (["spark.executor.cores 1", "spark.cores.max=4"], 2),
        (["spark.master=local[1]", "spark.scheduler.mode=fair"], 8),
    ],
)
def test_sparks_properties_size_the_cluster(dagpool_command, conf, seconds):
    (own,) = dagpool_command.json("replay", saved(WAVES), "--conf", *conf)["schedulers"].values()
    assert own[MEAN] == seconds


def test_the_mode_changes_the_order(shared):
    log = shared / "spark-runs/dags-fifo.gz"
    assert predicted(log, conf={"spark.scheduler.mode": "FAIR"}) == predicted(
        log, schedulers="fair"
    )


@pytest.mark.parametrize(
    ("conf", "message"),
    [
        ("spark.executor.memory=4g", "cannot model spark.executor.memory: it knows only"),
        ("spark.executor.instance=4", "did you mean spark.executor.instances?"),
        ("spark.executor.instances", "must be a whole number"),
        ("spark.executor.instances=0", "must leave an executor"),
        (f"{ALLOCATION}maxExecutors=3", f"needs {ALLOCATION}enabled=true"),
        (f"{ALLOCATION}executorIdleTimeout=soon", "a time such as 90s"),
        ("spark.master=yarn", "like local[8]"),
    ],
)
def test_a_property_that_cannot_be_modelled_is_named(dagpool_command, conf, message):
    assert message in dagpool_command.error("replay", saved(WAVES), "--conf", conf)


def test_it_asks_whether_new_slots_bring_cores_only_if_the_log_cannot_tell():
    log = saved(computing(WAVES, 1))
    for command in lambda: dagpool.replay(log, num_executors=4), lambda: dagpool.size(log, "max=9"):
        with pytest.raises(ValueError, match="--cores N, or --cores own"):
            command()
    means = [predicted(log, num_executors=4, cores=cores)[MEAN] for cores in ("own", 2, 8)]
    assert means == [2, 4, 2]
    assert predicted(log, num_executors=1)[MEAN] == 8
    assert predicted(saved(computing(WAVES, 0.05)), num_executors=4)[MEAN] == 2
    on_yarn = [*computing(WAVES, 1), properties(master="yarn")]
    assert predicted(saved(on_yarn), num_executors=4)[MEAN] == 2


def test_fewer_slots_lose_the_recorded_contention():
    assert predicted(saved(computing(WAVES, 0.5)), num_executors=1, cores=1)[MEAN] == 4


@pytest.mark.parametrize("seed", range(5))
def test_a_crowd_is_the_overlap_on_one_machine(seed):
    rng = random.Random(seed)
    spans = [(rng.randrange(3), *sorted(rng.choices(range(20), k=2))) for _ in range(30)]
    overlaps = [
        sum(max(min(end, until) - max(start, since), 0) for at, since, until in spans if at == on)
        for on, start, end in spans
    ]
    assert crowds(spans).tolist() == overlaps


def test_size_finds_the_fewest_executors_that_meet_a_deadline(dagpool_command):
    # Its last wave is short, so more executors cost more.
    spans = [(at, at + 1000) for at in range(0, 7000, 1000)]
    log = saved([added(1), *job(0, 0, *spans)])
    result = dagpool.size(log, ["total=4s", "mean=1m"], price=3600, max_executors=3)
    cheapest = result["cheapest"]
    assert cheapest["conf"]["spark.executor.instances"] == "2"
    assert cheapest["seconds"] == {"total": 4, "mean": 4}
    figures = [cheapest[key] for key in ("cost", "saving", "utilisation")]
    assert figures == pytest.approx([8, -1 / 7, 7 / 8])
    assert result["safe"]["conf"]["spark.executor.instances"] == "3"
    assert "give that with --startup" in result["notes"][0]
    text = dagpool_command.ok("size", log, "--target", "max=0.5")
    assert "None meets that" in text
    assert "\nspark.executor.instances 7\n" in text


@pytest.mark.slow
def test_the_printed_lines_replay_to_what_size_has_said(shared, dagpool_command):
    log = shared / "elastic-runs/idle30.gz"
    result = dagpool.size(log, "mean=9s", threads=2)
    assert result == dagpool.size(log, "mean=9s", threads=1)
    assert result["cheapest"]["conf"][f"{ALLOCATION}enabled"] == "true"
    assert f"{ALLOCATION}initialExecutors" in result["cheapest"]["conf"]
    assert result["cheapest"]["slot_hours"] < result["fixed"]["slot_hours"]
    blocks = dagpool_command.ok("size", log, "--target", "mean=9s").split("\n\n")
    lines = next(own for own in blocks if own.startswith("#")).splitlines()[1:]
    own = predicted(log, conf=lines)
    assert own[MEAN] == pytest.approx(result["cheapest"]["seconds"]["mean"])
    assert own["slot_hours"] == result["cheapest"]["slot_hours"]


def test_logs_of_unlike_clusters_are_refused_and_those_of_one_share_its_delays(shared):
    fixed, idle = shared / "elastic-runs/fixed.gz", shared / "elastic-runs/idle5.gz"
    with pytest.raises(
        ValueError, match=r"app2 ran in local mode and app1 \(app-.*size them apart"
    ):
        dagpool.size([fixed, saved(computing(WAVES, 0))], "p95=30s")
    assert predicted([fixed, idle], conf=dynamic("5s"))[MEAN] > 7
    with pytest.raises(ValueError, match="not both"):
        dagpool.replay(fixed, conf={"spark.executor.instances": 2}, num_executors=32)


def test_of_equal_costs_the_faster_order_wins(shared):
    result = dagpool.size(shared / "elastic-runs/fixed.gz", "mean=7s", max_executors=4)
    assert result["cheapest"]["scheduler"] == "fifo"


def skewed_and_hogging():
    """Job 0 has one long task. Job 1 then holds both slots, while job 2 waits and is prepared."""
    hog = job(1, 20_000, *[(at, at + 1000) for at in range(20_000, 26_000, 1000) for _ in "ab"])
    victim = job(2, 20_500, (26_000, 26_100))
    skewed = job(0, 0, (5000, 14_000), *[(at, at + 100) for at in range(5000, 5500, 100)])
    return [added(2), *skewed, hog[0], victim[0], *hog[1:], *victim[1:]]


def test_it_blames_the_driver_a_skewed_task_and_the_stage_that_holds_the_slots(dagpool_command):
    arguments = saved(skewed_and_hogging()), "--target", "max=20s", "--max-executors", 1
    result = dagpool_command.json("size", *arguments, "--scheduler", "fifo")
    slowest = result["slowest"][0]
    assert (slowest["query"], slowest["skewed"]) == ("app1/job0", ["stage 0"])
    times = {"driver_s": 5, "queued_s": 0, "longest_task_s": 9, "median_task_s": 0.1}
    assert slowest["critical_path"] == [{"stage": "stage 0", "tasks": 6, **times}]
    # Of the 10 s in which job 1 queues it holds all slots itself, and so it does for job 2's 11.
    share = pytest.approx(11 / 21)
    assert result["culprits"] == [{"query": "app1/job1", "stage": "stage 1", "share": share}]
    assert "The driver takes 20% of their time" in dagpool_command.ok("size", *arguments)


@pytest.mark.parametrize("name", ["spark-runs/dags-fair.gz", "cases/stage-of-three-queries"])
def test_a_critical_path_adds_up_to_its_querys_duration(shared, name):
    for own in dagpool.size(shared / name, "p50=1h", max_executors=3)["slowest"]:
        parts = ("driver_s", "queued_s", "longest_task_s")
        total = sum(step[part] for step in own["critical_path"] for part in parts)
        assert total + own["tail_s"] == pytest.approx(own["duration_s"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "30s"], "like p95=30s"),
        (["--target", "p95=soon"], "a time such as"),
        (["--target", "p95=1", "--price", "-1"], "price must be"),
        (["--target", "p95=1", "--set", "env.num_executors=3"], "size cannot set"),
        (["--target", "p95=1", "--html", "log"], "must end in .html"),
        (["--target", "p95=1", "--html", "mine.html"], "is not a page of dagpool's"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(dagpool_command, arguments, message):
    Path("mine.html").write_text("mine")
    assert message in dagpool_command.error("size", saved(WAVES), *arguments)
    assert Path("mine.html").read_text() == "mine"


@pytest.mark.slow
def test_the_pages_work_in_a_browser_without_a_network_and_names_stay_text(dagpool_command):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    name = '</pre><img src=x onerror="document.title=1"><script>document.title=1</script>$^$'
    log = saved([event("ApplicationStart", App_ID=name), *skewed_and_hogging()])
    dagpool_command.ok("replay", log, "--html", "replay.html")
    assert "document.title" not in Path("replay.html").read_text()  # Files leave the ids out.
    dagpool_command.ok("replay", log, "--keep-names", "--html", "replay.html")
    dagpool_command.ok("size", log, "--target", "p95=20", "--keep-names", "--html", "size.html")

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        for file, title in ("replay.html", "A replay"), ("size.html", "The cheapest cluster"):
            page, requests = browser.new_context(offline=True).new_page(), []
            page.on("request", lambda request, seen=requests: seen.append(request.url))
            page.goto(url := Path(file).absolute().as_uri())
            assert (page.title(), page.locator("script").count()) == (title, 0)
            assert [own for own in requests if not own.startswith("data:")] == [url]
            assert page.evaluate("[...document.images].map(own => own.naturalWidth > 0)") == [1, 1]
            assert page.inner_text("h3") == f"app1/job0 of {name}: 14.00 s"
            bars = page.locator(".path").first.locator("div").all()
            driver_width, _, task_width, _ = (own.bounding_box()["width"] for own in bars)
            assert driver_width / task_width == pytest.approx(5 / 9, rel=0.01)
        browser.close()


@pytest.mark.slow
def test_training_and_evaluation_count_slot_hours(dagpool_command):
    few = "--set", "env.job_arrival_cap=5", "trainer.checkpointing_freq=1"
    for count, folder in (1, "cut"), (2, "cut"), (2, "whole"):
        more = f"trainer.num_iterations={count}", "trainer.final_lr_share=1"
        more += ("trainer.final_entropy_share=1",)
        dagpool_command.ok("train", "-f", "autoscaling", "--resume", folder, *few, *more)
    command = "eval", *few[:2], "--episodes", 3, "--scheduler"
    result = dagpool_command.json(*command, "cut/model.pt", "whole/model.pt", "fair")
    cut, whole, fair = result["schedulers"].values()
    assert cut["cost"] == whole["cost"]
    for_slots = 0.02 * fair["slot_hours"] * 3.6e6
    assert fair["cost"] == pytest.approx(5 * 1000 * fair[MEAN] + for_slots)
    assert "slot-hours" in dagpool_command.ok(*command, "cut")
    fixed = "--set", "env.dynamic_allocation=false"
    assert "slot-hours" not in dagpool_command.ok(*command, "cut", *fixed)
