"""Schedulers know only what the plug-in would, and models are played as they were trained."""

import json
import shutil
from pathlib import Path

import pytest

import dagpool
from dagpool._deploy.history import history_of
from dagpool._deploy.policy import as_file, digest_of, policy_files
from dagpool._replay import play
from dagpool._schedulers.resolve import find_scheduler
from dagpool._settings.agent import AgentSettings
from dagpool._workloads.importing import import_jobs
from support.spark_logs import added, event, in_order, job, saved
from support.training import TINY

MEAN = "mean_job_duration_s"
# By its one task the first looks the smaller, and by its work it is the larger.
LONG, SHORT = (1, 8000), (8, 100)
LONG_FIRST, SHORT_FIRST = (8.0 + 8.8) / 2, (0.8 + 8.8) / 2


def one_slot(*queries, settings=None, pools=False):
    """Takes each query's arrival, tasks and their ms, and runs them one after another."""
    events, now = [], 0
    for number, (arrival, tasks, ms) in enumerate(queries):
        now = max(now, arrival)
        spans = [(now + at * ms, now + (at + 1) * ms) for at in range(tasks)]
        events += job(number, arrival, *spans, pool=f"p{number}" if pools else None)
        now = spans[-1][1]
    return [
        event("EnvironmentUpdate", Spark_Properties=settings or {}),
        added(1),
        *in_order(events),
    ]


def pair(arrival=1000, **options):
    return one_slot((arrival, *LONG), (arrival, *SHORT), **options)


def least_left(source="log", **options):
    own = dagpool.replay(source, "least-left", keep_arrivals=True, **options)
    own = own["schedulers"]["least-left"]
    return pytest.approx(own[MEAN]), own["played_as"]


def test_true_sizes_are_asked_for_by_name_and_called_a_bound(dagpool_command):
    saved(pair())
    for knowledge in ("auto", "history", "driver"):
        assert least_left(knowledge=knowledge) == (LONG_FIRST, "plug-in")
    assert least_left(knowledge="all") == (SHORT_FIRST, "bound")
    told = ("--scheduler", "least-left", "--set", "env.knowledge=all")
    assert "A bound" in dagpool_command.ok("replay", "log", *told)

    dagpool_command.ok("workload", "import", "log", "-o", "w.json")
    options = {"arrivals": "recorded", "episodes": 1}
    for given, expected in (({}, LONG_FIRST), ({"knowledge": "all"}, SHORT_FIRST)):
        report = dagpool.evaluate("least-left", "w.json", **options, **given)
        assert report["schedulers"]["least-left"][MEAN] == pytest.approx(expected)
        assert report["is_bound"] == bool(given)
    assert "This is a bound" in dagpool_command.ok("eval", "--workload", "w.json", *told)


def test_a_replay_learns_in_the_order_in_which_the_plugin_would():
    saved(one_slot(*((time, *size) for time in (1000, 20_000) for size in (LONG, SHORT))))
    expected = (LONG_FIRST + SHORT_FIRST) / 2, "plug-in"
    assert least_left() == least_left(dagpool.import_workload("log", quiet=True)) == expected
    assert least_left(knowledge="driver") == (LONG_FIRST, "plug-in")


def test_a_history_counts_as_deploy_would_have_it():
    saved(pair())
    saved(one_slot((0, *LONG), (50_000, 8, 110)), "yesterday")
    assert least_left(history="yesterday") == (SHORT_FIRST, "plug-in")
    assert least_left(history="log") == (SHORT_FIRST, "bound")
    assert least_left(history="yesterday", max_wait=0) == (LONG_FIRST, "plug-in")


def test_a_history_that_holds_any_replayed_run_gives_a_bound():
    saved(pair())
    saved(one_slot(*((99_000 * at, 2, 10 + at) for at in range(1, 9))), "later")
    both = ["log", "later"]
    assert least_left(both, history="log")[1] == "bound"
    with pytest.warns(UserWarning, match="share one pool"):
        workload = dagpool.import_workload(*both, quiet=True)
    assert least_left(workload, history="log")[1] == "bound"
    saved(pair(arrival=5_000_000), "tomorrow")
    assert least_left("tomorrow", history="log") == (SHORT_FIRST, "plug-in")


def test_the_json_of_a_replay_names_no_file_unless_asked():
    Path("logs").mkdir()
    saved(pair(), "logs/log")
    Path("logs/secret.txt").write_text("no log")
    assert "secret" not in json.dumps(dagpool.replay("logs"))
    assert "secret" in json.dumps(dagpool.replay("logs", keep_names=True))


def test_the_plugin_orders_across_pools_unless_its_window_is_0():
    saved(one_slot((0, *LONG), (50_000, 8, 110)), "yesterday")
    saved(pair(settings={"spark.scheduler.mode": "FAIR"}, pools=True))
    assert least_left(history="yesterday") == (SHORT_FIRST, "plug-in")
    assert least_left(history="yesterday", share_window=0) == (LONG_FIRST, "plug-in")
    shared = [
        each for at in range(3) for each in job(at, 10 * at, (10 * at, 10 * at + 1), pool="xyx"[at])
    ]
    saved(
        [
            event("EnvironmentUpdate", Spark_Properties={"spark.scheduler.mode": "FAIR"}),
            added(1),
            *shared,
        ],
        "other",
    )
    assert (
        dagpool.replay(["log", "other"], "least-left", history="yesterday", share_window=0)[
            "schedulers"
        ]["least-left"]["change"]
        == 0
    )
    saved(pair(pools=True))  # In FIFO mode, Spark ignores pools.
    assert least_left(history="yesterday") == (SHORT_FIRST, "plug-in")


def test_a_broadcast_is_never_held_back():
    events = one_slot((1000, 8, 1000), (1000, 1, 1000))
    saved(events)
    assert least_left()[0] == (9 + 1) / 2
    events[2]["Properties"]["spark.job.tags"] = "broadcast exchange (runId 1)"
    saved(events)
    assert least_left()[0] == (8 + 9) / 2


def test_a_queue_too_long_for_the_plugin_is_played_without_it_and_says_so(monkeypatch):
    saved(pair())
    monkeypatch.setattr(play, "_MOST_LOOKS", 1)
    assert least_left() == (LONG_FIRST, "driver")


def test_a_log_from_under_the_plugin_replays_under_its_policy(dagpool_command):
    saved(one_slot((0, *LONG), (50_000, 8, 110)), "yesterday")
    files = policy_files(find_scheduler("least-left", AgentSettings()))
    past = import_jobs([Path("yesterday")], 9, quiet=True).jobs()
    Path("plugin").mkdir()
    for name, content in (files | {"history.json": as_file(history_of(past))}).items():
        Path("plugin", name).write_bytes(content)
    settings = {"spark.dagpool.folder": str(Path("plugin").absolute())}
    for idle in (
        {},
        {"spark.dagpool.running": "off"},
        {"spark.dagpool.running": "sjf", "spark.dagpool.shadow": "true"},
    ):
        assert (
            dagpool.replay(saved(pair(settings=settings | idle)))["replay"]["scheduler"] == "fifo"
        )
    settings["spark.plugins"] = "org.dagpool.spark.DagpoolPlugin"
    settings["spark.dagpool.digest"] = digest_of(Path("plugin"))
    long = job(0, 1000, (1800, 9800))
    short = job(1, 1000, *((1000 + 100 * at, 1100 + 100 * at) for at in range(8)))
    saved(
        [event("EnvironmentUpdate", Spark_Properties=settings), added(1), *in_order(long + short)]
    )

    report = dagpool.replay("log", "least-left")
    assert (report["replay"]["error"], report["schedulers"]["least-left"]["change"]) == (0, 0)
    Path("plugin").rename("moved")
    for _ in ("gone", "deployed anew"):
        report = dagpool.replay("log", "least-left")
        assert "--plugin" in report["replay"]["likely_cause"]
        assert report["schedulers"] == {}
        shutil.copytree("moved", "plugin", dirs_exist_ok=True)
        Path("plugin/history.json").write_bytes(as_file(history_of([])))
    assert "another policy or history" in dagpool_command.error(
        "replay", "log", "--plugin", "plugin"
    )
    assert "Predicted" not in dagpool_command.ok("replay", "log")
    dagpool_command.ok("workload", "import", "log", "-o", "w.json")
    assert str(Path.cwd()) not in Path("w.json").read_text()
    assert dagpool.replay("w.json", plugin="moved")["replay"]["error"] == 0


def test_a_logs_policy_cannot_choose_code_to_run():
    Path("pretrained.py").write_text("raise SystemExit")
    saved(pair(settings={"spark.dagpool.folder": "gone", "spark.dagpool.running": "pretrained:X"}))
    assert dagpool.replay("log")["replay"]["error"] == 0


def test_an_import_in_format_1_has_sparks_rules():
    content = {"format": 1, "env": {"moving_delay": 0, "warmup_delay": 0, "num_executors": 2}}
    for name, rules in (("app1/sql0", "spark"), ("j_12", "spark"), ("mine", "decima")):
        content["templates"] = [{"name": name, "stages": [{"tasks": 1, "duration_ms": 5}]}]
        Path("w.json").write_text(json.dumps(content))
        assert dagpool.evaluate("fair", "w.json", episodes=1)["env"]["rules"] == rules


def scenario_of(*models, **settings):
    env = dagpool.evaluate(["fair", *models], episodes=1, job_arrival_cap=2, **settings)["env"]
    return env["rules"], env["knowledge"], env["num_executors"]


def test_a_model_is_played_as_it_was_trained(dagpool_command):
    spark = ("env.rules=spark",)
    dagpool_command.ok(*TINY, *spark, "trainer.artifacts_dir=blind")
    dagpool_command.ok(*TINY, *spark, "trainer.artifacts_dir=told", "env.knowledge=history")
    assert scenario_of("blind") == ("spark", "driver", 10)
    dagpool_command.ok("export", "blind", "-o", "blind.safetensors")
    assert scenario_of("blind.safetensors") == scenario_of("blind")
    assert scenario_of("told", num_executors=7) == ("spark", "history", 7)
    assert scenario_of("told", rules="decima")[:2] == ("decima", "all")
    assert scenario_of("pretrained-spark") == ("spark", "driver", 50)
    assert scenario_of("pretrained", rules="spark")[1] == "driver"
    for models, key in ((("blind", "told"), "knowledge"), (("blind", "pretrained"), "rules")):
        with pytest.raises(ValueError, match=f"set env.{key}, because"):
            scenario_of(*models)
    other = ("eval", "--episodes", 1, "--scheduler", "blind", "--set", "env.num_executors=9")
    assert "blind was trained with env.num_executors=10." in dagpool_command.ok(*other)

    for name, recognises in (("blind", False), ("told", True)):
        policy = json.loads(policy_files(find_scheduler(name, AgentSettings()))["policy.json"])
        assert policy.get("recognises", True) == recognises


def test_a_models_own_cluster_comes_with_its_arrivals_whatever_the_size_asked_for(dagpool_command):
    def rate(model, *workload, **settings):
        report = dagpool.evaluate(model, *workload, episodes=1, job_arrival_cap=2, **settings)
        return report["arrivals"]["job_arrival_rate"]

    dagpool_command.ok(*TINY, "env.job_arrival_rate=3e-6", "trainer.artifacts_dir=small")
    assert rate("small") == rate("small", num_executors=20) == 3e-6
    assert rate("small", job_arrival_rate=1e-6) == 1e-6

    saved(pair())
    dagpool_command.ok("workload", "import", "log", "-o", "w.json")
    dagpool_command.ok(*TINY, "env.workload=w.json", "trainer.artifacts_dir=ours")
    assert rate("ours", "w.json") == rate("small", "w.json") == rate("fair", "w.json")
    assert rate("ours") == pytest.approx(rate("fair") * 10 / 50)


def test_noise_on_estimates_that_nobody_sees_is_refused():
    with pytest.raises(ValueError, match="set knowledge=history"):
        dagpool.Env(rules="spark", estimate_noise=0.5)
