import copy
import pickle
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import NormalizeReward, RecordEpisodeStatistics

import dagpool
from dagpool._benchmark.measure import DEFAULT_WEIGHTS
from dagpool.wrappers import DecimaObsWrapper
from support.traces import stage, write_job

SMALL = {"num_executors": 6, "job_arrival_cap": 3, "job_arrival_rate": 1e-4}
PADDED = {"observation": "padded", "max_jobs": 3, "max_stages": 60}


def assert_same(got, expected):
    assert data_equivalence(got, expected, exact=True)


def started(num_envs=5, seed=0, **options):
    env = dagpool.VectorEnv(num_envs, **{**SMALL, **options})
    return env, env.reset(seed=seed)[0]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_does_what_gymnasiums_own_vector_env_does(mode):
    options = {**SMALL, **PADDED, "job_info": True, "allow_decline": True, "mean_time_limit": 4e5}
    ours = dagpool.VectorEnv(7, autoreset_mode=mode, threads=3, num_parts=2, **options)
    theirs = SyncVectorEnv([lambda: dagpool.Env(**options)] * 7, autoreset_mode=mode)
    assert ours.autoreset_mode == ours.metadata["autoreset_mode"] == mode
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )

    def assert_within(got, expected):
        """Ours may say more: that a new episode has not stalled, for one."""
        for key, value in expected.items():
            if isinstance(value, dict):
                assert_within(got[key], value)
            elif key == "final_obs":
                for pair in zip(got[key], value, strict=True):
                    np.testing.assert_equal(*pair)
            elif key not in ("_stalled", "_overflow"):
                np.testing.assert_array_equal(got[key], value, key)

    obs, info = ours.reset(seed=3)
    assert_same((obs, info), theirs.reset(seed=3))
    rng, endings = np.random.default_rng(0), np.zeros(2)
    for _ in range(300):
        assert obs in ours.observation_space
        actions = (obs["action_mask"] * rng.random(obs["action_mask"].shape)).argmax(1)
        got, expected = ours.step(actions), theirs.step(actions)
        assert_same(got[:4], expected[:4])
        assert_within(got[4], expected[4])
        obs, ended = got[0], got[2] | got[3]
        endings += got[2].sum(), got[3].sum()
        if mode == AutoresetMode.DISABLED and ended.any():
            with pytest.raises(ValueError, match=f"environment {ended.argmax()}: .*call reset"):
                ours.step(ours.act("random"))
            options = {"reset_mask": ended}
            obs, info = ours.reset(options=options)
            assert options.keys() == {"reset_mask"}
            assert_same((obs, info), theirs.reset(options=options))
    assert endings.min() > 5


def test_a_packed_batch_is_the_single_observations_side_by_side():
    env, obs = started(20, job_info=True, threads=2)
    singles = [dagpool.Env(job_info=True, **SMALL) for _ in range(20)]
    raw = [single.reset(seed=seed)[0] for seed, single in enumerate(singles)]
    decima, ended = DecimaObsWrapper(singles[0]), np.zeros(20, bool)
    for _ in range(70):
        assert obs in env.observation_space
        for index, own in enumerate(raw):
            jobs = slice(*obs["env_ptr"][index : index + 2])
            first, end = obs["job_ptr"][[jobs.start, jobs.stop]]
            edges = obs["edge_index"].T[
                (first <= obs["edge_index"][0]) & (obs["edge_index"][0] < end)
            ]
            wrapped = decima.observation(own)
            np.testing.assert_allclose(obs["x"][first:end], wrapped["dag_batch"].nodes, rtol=1e-6)
            assert_same(edges - first, own["dag_batch"].edge_links)
            assert_same(obs["job_ptr"][jobs.start : jobs.stop + 1] - first, own["dag_ptr"])
            assert_same(obs["stage_mask"][first:end], wrapped["stage_mask"])
            assert_same(obs["exec_mask"][jobs], wrapped["exec_mask"])
            assert_same(obs["supply"][jobs], own["exec_supplies"])
            assert_same(obs["job_arrival"][jobs], own["job_arrival"])
            source = jobs.start + own["source_job_idx"]
            assert obs["source_job"][index] == (source if source < jobs.stop else -1)

        actions = env.act("random")
        raw = [
            single.reset()[0] if ended[i] else single.step({k: v[i] for k, v in actions.items()})[0]
            for i, single in enumerate(singles)
        ]
        obs, _, terminated, truncated, _ = env.step(actions)
        ended = terminated | truncated


def test_job_info_and_episode_statistics_by_hand(tmp_path):
    write_job(tmp_path, "1g/1", [stage(1, 100)])
    write_job(tmp_path, "1g/2", [stage(4, 250), stage(2, 500)], [(0, 1)])
    env = dagpool.VectorEnv(1, tmp_path, num_executors=2, moving_delay=0, job_info=True)
    env.reset(options={"arrivals": [(0, "1g/1"), (1000, "1g/2")]})
    obs, *_ = env.step([[0, 2]])
    keys = ("job_id", "job_template", "job_arrival", "job_work", "stage_estimate")
    assert [obs[key].tolist() for key in keys] == [[1], [1], [1000], [2000], [250, 500]]

    info = {}
    while "episode_stats" not in info:
        *_, info = env.step(env.act("sjf"))
    stats = {key: values[0] for key, values in info["episode_stats"].items() if key[0] != "_"}
    assert stats == {
        **{"mean_job_duration_s": 0.55, "avg_num_jobs": 0.55, "utilisation": 2100 / 4000},
        **{"jobs_arrived": 2, "jobs_completed": 2, "decisions": 4, "return": -1100},
        **{"cost": 1100, "counted_cost": 1100, "signal_cost": 0},
    }


def test_seeds_as_a_list_and_sequences_that_share_episodes():
    env, obs = started(6, num_rollouts=3, allow_decline=True, **PADDED)
    assert_same(obs, started(6, seed=[0, 0, 0, 1, 1, 1], allow_decline=True, **PADDED)[1])
    for seed in (None, 5):
        env = dagpool.VectorEnv(6, num_rollouts=3, allow_decline=True, **SMALL)
        env.reset(seed=seed)
        times = np.array([env.step(env.act("fair"))[4]["wall_time"] for _ in range(200)]).T
        assert len(np.unique(times[:3], axis=0)) == len(np.unique(times[3:], axis=0)) == 1
        assert len(np.unique(times, axis=0)) == 2
    times = np.array([env.step(env.act("random"))[4]["wall_time"] for _ in range(50)]).T
    assert len(np.unique(times, axis=0)) == 6


def test_a_reset_lines_a_sequence_up_again():
    env, _ = started(4, num_rollouts=4, job_info=np.True_)
    endings = sum(env.step(env.act("random"))[2] for _ in range(1000))
    assert len(set(endings)) > 1
    for _ in range(3):
        assert len(set(env.reset()[0]["job_template"])) == 1


@pytest.mark.parametrize("name", ["autoreset_mode", "num_envs", "num_rollouts", "parts"])
def test_what_the_native_batch_was_made_for_is_read_only(name):
    with pytest.raises(AttributeError):
        setattr(started()[0], name, 9)


def test_without_later_arrivals_an_episode_needs_no_cap():
    env, _ = started(1, job_arrival_rate=0, job_arrival_cap=None)
    assert any(env.step(env.act("sjf"))[2][0] for _ in range(99))


def test_ctrl_c_at_any_line_leaves_it_usable():
    env, _ = started(2, on_invalid="clip")

    def interrupt_after(lines):
        def trace(_frame, event, _argument):
            nonlocal lines
            lines -= event == "line"
            if lines < 0:
                raise KeyboardInterrupt
            return trace

        return trace

    for lines in range(60):
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            sys.settrace(interrupt_after(lines))  # which its own exception switches off
            env.step([[0, 1]] * 2)
        assert env.observe() in env.observation_space


def test_gymnasium_makes_it_and_wraps_it():
    env = gymnasium.make_vec("dagpool:DagPool-v0", 4, **SMALL)
    assert isinstance(env, dagpool.VectorEnv)
    assert isinstance(gymnasium.make("dagpool:DagPool-v0").unwrapped, dagpool.Env)
    wrapped, episodes = NormalizeReward(RecordEpisodeStatistics(env)), 0
    wrapped.reset(seed=0)
    for _ in range(150):
        *_, info = wrapped.step(env.act("random"))
        if "episode" in info:
            episodes += 1
            np.testing.assert_allclose(info["episode"]["r"], info["episode_stats"]["return"])
            np.testing.assert_array_equal(info["episode"]["l"], info["episode_stats"]["decisions"])
    assert episodes > 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("options", [{}, PADDED, {"observation": "packed", "job_info": True}])
def test_check_env_passes_with_clipping(options):
    check_env(gymnasium.make("dagpool:DagPool-v0", on_invalid="clip", **SMALL, **options).unwrapped)


@pytest.mark.parametrize("options", [{}, PADDED])
def test_clipping_makes_any_action_legal(options):
    env, _ = started(on_invalid="clip", **options)
    rng, shape = np.random.default_rng(0), (5,) if options else (5, 2)
    assert sum(env.step(rng.integers(-9, 400, shape))[2].sum() for _ in range(200)) > 5


@pytest.mark.parametrize(
    ("options", "actions", "error", "message"),
    [
        ({}, [[0, 1], [0, 1], [50, 1]], ValueError, "environment 2: stage_idx must be from 0"),
        ({}, [[0, 1], [0, 7], [0, 1]], ValueError, "environment 1: num_exec must be from 1 to 6"),
        ({}, [[-1, 1]] * 3, ValueError, "environment 0: .*allow_decline"),
        ({}, np.full((3, 2), 2**64 - 1, np.uint64), ValueError, "environment 0: stage_idx must"),
        ({}, np.ones((3, 2)), TypeError, "must hold integers"),
        ({}, None, TypeError, "must hold integers"),
        ({}, [[0, 1]], ValueError, r"must have shape \(3, 2\)"),
        ({}, [[0, 1], [0]], ValueError, "not an array"),
        ({}, {"stage_idx": [0] * 3}, TypeError, "num_exec must hold integers"),
        (PADDED, [0, 359, 0], ValueError, "environment 1: action 359 .* not in action_mask"),
        (PADDED, [0, 0, 360], ValueError, "environment 2: the action must be from 0 to 359"),
    ],
)
def test_a_bad_action_changes_no_environment(options, actions, error, message):
    (env, _), (untouched, _) = started(3, **options), started(3, **options)
    with pytest.raises(error, match=message):
        env.step(actions)
    assert_same(env.step(env.act("random")), untouched.step(untouched.act("random")))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dagpool.VectorEnv(0), "num_envs must be"),
        (lambda: dagpool.VectorEnv(5, num_rollouts=2), "multiple of num_rollouts"),
        (lambda: dagpool.VectorEnv(2, autoreset_mode="next"), "autoreset_mode cannot be"),
        (lambda: dagpool.VectorEnv(2, device="abacus"), "cannot use the device"),
        (lambda: dagpool.VectorEnv(2, job_arrival_cap=None), "need an end"),
        (lambda: dagpool.VectorEnv(2, observation="padded", max_stages=10**6), "the limit is"),
        (lambda: dagpool.VectorEnv(2).step([[0, 1]] * 2), "call reset first"),
        (lambda: dagpool.VectorEnv(10**6, num_executors=30_000), "need about [\\d,.]+ GiB"),
        (lambda: dagpool.VectorEnv(2).observe(), "call reset first"),
        (lambda: dagpool.VectorEnv(2).act("sjf"), "call reset first"),
        (lambda: dagpool.VectorEnv(2).reset(seed=[1]), "must have 2"),
        (lambda: dagpool.VectorEnv(2).reset(options={"reset_mask": [True, False]}), "first reset"),
        (lambda: started(2)[0].reset(options={"reset_mask": [True]}), "must have shape"),
        (lambda: started(2)[0].send(1, [[0, 1]] * 2), "part must be"),
        (lambda: started(2)[0].act("fair"), "fair declines at times"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_too_little_padding_raises_or_truncates_and_never_cuts():
    tight = {**PADDED, "max_jobs": 1, "job_arrival_rate": 1e-3}
    with pytest.raises(OverflowError, match="environment 0 holds more"):
        started(**tight, num_initial_jobs=2)
    env, _ = started(**tight)
    with pytest.raises(OverflowError, match="raise max_jobs"):
        _ = [env.step(env.act("sjf")) for _ in range(30)]

    env, _ = started(1, **tight, on_overflow="truncate")
    truncated = [False]
    while not truncated[0]:
        obs, _, terminated, truncated, info = env.step(env.act("sjf"))
    assert (info["overflow"][0], terminated[0], obs in env.observation_space) == (True, False, True)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_an_autoreset_into_too_little_padding_raises(mode, tmp_path):
    write_job(tmp_path, "1g/1", [stage(1, 1)])
    write_job(tmp_path, "1g/2", [stage(1, 1)] * 3)
    options = {"observation": "padded", "max_stages": 2, "on_overflow": "truncate"}
    env = dagpool.VectorEnv(1, tmp_path, autoreset_mode=mode, job_arrival_cap=1, **options)
    env.reset(seed=0, options={"arrivals": [(0, "1g/1")]})
    with pytest.raises(OverflowError, match=r"raise max_jobs and max_stages$"):
        _ = [env.step([0]) for _ in range(50)]


def test_kept_arrays_are_overwritten_only_if_asked():
    for reuse in (False, True):
        env, first = started(reuse_buffers=reuse)
        kept = copy.deepcopy(first)
        second, *_ = env.step(env.act("random"))
        assert np.shares_memory(first["x"], second["x"]) == reuse
        assert data_equivalence(first, kept) != reuse


@pytest.mark.slow
def test_tensors_and_pytorch_geometric(monkeypatch):
    # torch_geometric 2.8 calls this when it is imported, and torch 2.16 has removed it.
    monkeypatch.setattr(torch.jit, "script", lambda code: code, raising=False)
    from torch_geometric.data import Batch

    env, obs = started(device="cpu", num_initial_jobs=2)
    actions = {key: torch.tensor(values) for key, values in env.act("random").items()}
    obs, *_ = env.step(actions)
    assert obs in env.observation_space
    batch = dagpool.to_pyg(obs)
    rebuilt = Batch.from_data_list(batch.to_data_list())
    assert batch.num_graphs == 5
    for key in ("x", "edge_index", "batch", "ptr", "stage_mask"):
        assert torch.equal(batch[key], rebuilt[key])
    assert batch[3].validate()
    assert batch[3].job.unique().tolist() == [0, 1]


def test_send_and_recv_step_the_parts_as_step_does_the_whole():
    (env, _), (whole, _) = started(9, num_parts=2, **PADDED), started(9, **PADDED)
    for part in (0, 1):
        env.send(part, env.act("random", part))
    for call in (env.observe, env.reset, lambda: env.send(1, []), lambda: copy.deepcopy(env)):
        with pytest.raises(RuntimeError, match="has been sent"):
            call()
    for _ in range(80):
        expected = whole.step(whole.act("random"))
        for wanted in (0, 1):
            part, (obs, rewards, *_) = env.recv()
            assert part == wanted
            assert_same(obs, {key: array[env.parts[part]] for key, array in expected[0].items()})
            assert_same(rewards, expected[1][env.parts[part]])
            env.send(part, env.act("random", part))
    env.close()  # with steps under way
    env.close()
    with pytest.raises(RuntimeError, match="closed"):
        env.recv()
    with pytest.raises(RuntimeError, match="nothing to receive"):
        whole.recv()


def test_a_second_thread_gets_an_error():
    env, _ = started(2)
    errors = []

    def intrude():
        for call in (env.observe, env.close):
            with pytest.raises(RuntimeError, match="in use by another thread") as caught:
                call()
            errors.append(caught)

    class SlowActions:
        def __array__(self, dtype=None, copy=None):
            thread = threading.Thread(target=intrude)
            thread.start()
            thread.join()
            return np.array([[0, 1]] * 2)

    env.step(SlowActions())
    assert len(errors) == 2


@pytest.mark.parametrize(
    "name",
    [
        "fair",
        "fifo",
        "weighted-fair:alpha=-1",
        "sjf",
        "sjf-capped:c=2",
        f"{DEFAULT_WEIGHTS}:greedy",
    ],
)
def test_acting_on_a_batch_agrees_with_scheduling_one(name):
    options = {**SMALL, "job_info": True, "allow_decline": True, "num_initial_jobs": 3}
    env, single = started(3, **options)[0], dagpool.Env(**options)
    scheduler = dagpool.load_scheduler(name, 6)
    obs, done = single.reset(seed=2)[0], False
    while not done:
        actions = env.act(scheduler)
        assert scheduler.schedule(obs)[0] == {key: values[2] for key, values in actions.items()}
        env.step(actions)
        obs, _, done, *_ = single.step(scheduler.schedule(obs)[0])


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]
)
def test_a_copy_goes_on_identically(clone):
    env, _ = started(autoreset_mode="SameStep", job_info=True, beta=0.01, mean_time_limit=1e6)
    single = dagpool.Env(on_invalid="clip", **SMALL)
    single.reset(seed=1, options={"arrivals": [(0, 3), (9, 80), (50_000, 7)]})
    for _ in range(12):
        twin, single_twin = clone(env), clone(single)
        assert_same(twin.observe(), env.observe())
        for count in range(10):
            assert_same(twin.step(twin.act("random")), env.step(env.act("random")))
            action = {"stage_idx": count % 3, "num_exec": 1 + count % 4}
            assert_same(single_twin.step(action), result := single.step(action))
            assert_same(single_twin.job_durations(), single.job_durations())
            if result[2]:
                assert_same(single_twin.reset(), single.reset())


def test_a_pickle_refuses_a_changed_workload(tmp_path):
    saved = pickle.dumps(dagpool.Env(write_job(tmp_path, "1g/1", [stage(2, 100)])))
    write_job(tmp_path, "1g/1", [stage(3, 100)])
    with pytest.raises(ValueError, match="has changed since"):
        pickle.loads(saved)


def test_a_pickle_of_format_1_goes_on_as_it_did():
    env = pickle.loads((Path(__file__).parents[1] / "data/env_format_1.pickle").read_bytes())
    while not env.step({"stage_idx": 0, "num_exec": 2})[2]:
        pass
    assert env.job_durations().tolist() == [43164, 94203, 375908, 365941]
