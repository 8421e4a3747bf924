from pathlib import Path

import matplotlib
import numpy as np
import pytest

import dagpool
from dagpool import _core
from support.traces import stage, write_job


def test_a_timeline_by_hand(tmp_path):
    workload = write_job(tmp_path, "1g/1", [stage(3, 500)])
    env = dagpool.Env(workload, num_executors=2, moving_delay=100, render_mode="rgb_array")
    env.reset(options={"arrivals": [(0, 0)]})
    empty = env.render()
    env.step({"stage_idx": 0, "num_exec": 2})
    marks, ends = env._engine.timeline(0).spans()
    assert np.column_stack(
        [marks["executor"], marks["activity"], marks["time"], ends]
    ).tolist() == [
        [0, _core.MOVING, 0, 100],
        [0, _core.BUSY, 100, 1100],
        [1, _core.MOVING, 0, 100],
        [1, _core.BUSY, 100, 600],
    ]
    picture = env.render()
    assert (picture.shape, picture.dtype) == ((480, 960, 3), np.uint8)
    first_jobs_colour = (31, 119, 180)
    shares = [(each == first_jobs_colour).all(2).mean() for each in (empty, picture)]
    assert shares == pytest.approx([0, 0.9 * 0.72 * 1500 / 2200], abs=0.01)


def test_nothing_is_recorded_without_a_render_mode():
    env = dagpool.VectorEnv(2)
    env.reset(seed=0)
    env.step(env.act("sjf"))
    assert (len(env._engine.native.history(0).marks()), len(env._engine.native.jobs(0))) == (0, 0)
    assert env.render() is None


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_a_vector_env_renders_each_environment_and_human_opens_a_window():
    env = dagpool.VectorEnv(2, render_mode="rgb_array")
    env.reset(seed=0)
    for _ in range(9):
        env.step(env.act("sjf"))
    assert not np.array_equal(*env.render())

    matplotlib.use("agg")
    from matplotlib import pyplot

    shown = dagpool.Env(render_mode="human")
    shown.reset(seed=0)
    assert pyplot.get_figlabels() == ["dagpool"]
    shown.close()
    assert pyplot.get_figlabels() == []


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
@pytest.mark.slow
def test_eval_draws_in_three_formats(name, start):
    schedulers = {"$\\not{tex$": "fair", "_hidden": "sjf"}
    dagpool.evaluate(schedulers, episodes=3, job_arrival_cap=3, plot=name)
    assert Path(name).read_bytes().startswith(start)
