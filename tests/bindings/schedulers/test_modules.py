"""Torch modules and rules in Python, in the trainer and the evaluation of the built-in ones."""

import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import dagpool
from dagpool._base.code import UserCodeError
from dagpool._schedulers.model import Model
from dagpool._schedulers.model_files import model_to_bytes
from dagpool._settings.agent import NetworkSettings
from dagpool._training.recorder import Recorder
from dagpool._training.resume import find_resumption
from dagpool.nn import Batch, DecimaNetwork
from support import own_code
from support.own_code import LastStage, Linear, WithCritic, last_stage, reinforce
from support.training import TINY

ENV = {"job_arrival_cap": 3, "num_executors": 10}
TRAINER = {"device": "cpu", "num_iterations": 2, "num_sequences": 2, "num_rollouts": 2}
TRAINER |= {"num_batches": 2, "num_validation_episodes": 2}
TRAINER |= {"final_lr_share": 1, "final_entropy_share": 1}
VARIED = {**ENV, "num_initial_jobs": 2, "min_executors": 3, "estimate_noise": 0.5}
VARIED |= {"deadline_factor": 0.7}
LINEAR = "support.own_code:Linear"


def train(agent=None, env=ENV, resume=None, **trainer):
    config = {"trainer": TRAINER | trainer, "agent": agent, "env": env}
    return dagpool.train(config, quiet=True, threads=1, resume=resume)


def last_weights(model):
    return find_resumption(model.parent, False).checkpoint.weights


def costs(schedulers, **settings):
    results = dagpool.evaluate(dict(enumerate(schedulers)), episodes=4, **settings)["schedulers"]
    return [own["cost"] for own in results.values()]


def saved_built_in(architecture):
    network = NetworkSettings(architecture=architecture, num_tasks_scale=70, work_scale=3e4)
    weights = 1.5 * network.native().initial_weights(1)
    Path("start.pt").write_bytes(model_to_bytes(Model(network, weights)))
    return weights


@pytest.mark.parametrize("architecture", ["decima", "extended", "objectives"])
def test_the_built_in_network_as_a_module_scores_as_the_kernels_do(architecture):
    saved_built_in(architecture)
    kernels, module = (
        dagpool.load_scheduler(each) for each in ("start.pt", DecimaNetwork.load("start.pt"))
    )
    env = dagpool.Env(**VARIED, features="extended")
    obs, _ = env.reset(seed=1)
    for _ in range(20):
        for got, expected in zip(module.scores(obs, 0), kernels.scores(obs, 0), strict=True):
            np.testing.assert_allclose(got, expected, atol=2e-5, rtol=2e-5)
        obs, *_ = env.step(kernels.schedule(obs)[0])


@pytest.mark.parametrize(
    ("architecture", "trainer"),
    [
        ("decima", {}),
        ("extended", {"trainer_cls": "VPG", "mix": [{"num_executors": 4, "weight": 2}]}),
        ("objectives", {"teacher": "fair", "imitation_iterations": 1}),
    ],
)
def test_it_also_plays_and_learns_as_they_do(architecture, trainer):
    start = saved_built_in(architecture)
    trainer = trainer | {"opt_cls": "SGD", "opt_kwargs": {"lr": 0.1}, "entropy_coeff": 0.1}
    trainer["gae_lambda"] = None
    kernels, module = (
        train({**own, "state_dict_path": "start.pt"}, VARIED, artifacts_dir=name, **trainer)
        for name, own in (("kernels", {}), ("module", {"agent_cls": DecimaNetwork}))
    )
    change = np.linalg.norm(last_weights(kernels) - start)
    assert np.linalg.norm(last_weights(module) - last_weights(kernels)) < 1e-3 * change
    assert len(set(costs([kernels, f"dagpool.nn:DecimaNetwork@{module}"], **VARIED))) == 1


def test_a_subclass_starts_from_pretrained():
    agent = {"agent_cls": WithCritic, "state_dict_path": "pretrained"}
    model = train(agent, gae_lambda=0.9, opt_kwargs={"lr": 0})
    schedulers = [
        "pretrained",
        model,
        WithCritic.load(model.parent),
        "support.own_code:WithCritic@pretrained",
    ]
    assert len(set(costs(schedulers, agent={"agent_cls": WithCritic}, **ENV))) == 1


def test_a_run_resumes_exactly_and_only_with_its_code_named_again(dagpool_command):
    start = Linear(width=3)
    torch.save(start.state_dict(), "start.pt")
    agent = {"agent_cls": Linear, "agent_kwargs": {"width": 3}, "state_dict_path": "start.pt"}
    trainer = {"gae_lambda": 0.9, "rollout_duration": 50_000, "mix": [{"num_executors": 4}]}
    trainer |= {
        "teacher": last_stage,
        "imitation_iterations": 1,
        "opt_kwargs": {"weight_decay": 0.1},
    }
    whole = train(agent, artifacts_dir="whole", num_iterations=4, **trainer)
    train(agent, resume="parts", **trainer)
    Path("start.pt").unlink()

    resume = ("train", "--threads", 1, "--resume", "parts", "--set", "trainer.num_iterations=4")
    teacher = "trainer.teacher=support.own_code:last_stage"
    assert f"agent.agent_cls={LINEAR}, and a checkpoint" in dagpool_command.error(*resume, teacher)
    dagpool_command.ok(*resume, teacher, f"agent.agent_cls={LINEAR}")
    assert last_weights(whole).tobytes() == last_weights(Path("parts/model.pt")).tobytes()
    trained = torch.load("parts/model.pt", weights_only=True)
    for name, tensor in start.state_dict().items():
        assert torch.equal(trained[name], tensor) == (
            name not in dict(start.named_parameters()) or "frozen" in name
        )


def test_a_file_never_chooses_the_code(dagpool_command):
    Path("trap.py").write_text("raise SystemExit('the file chose code')")
    state = torch.load(train({"agent_cls": Linear}), weights_only=True)
    state._metadata["dagpool"]["module"] = "trap:Net"
    torch.save(state, "model.pt")
    evaluate = ("eval", "--episodes", 1, "--set", "env.job_arrival_cap=1", "--scheduler")
    assert "name the class, as module:Class@" in dagpool_command.error(*evaluate, "model.pt")
    dagpool_command.ok(*evaluate, f"{LINEAR}@model.pt", f"{LINEAR}@artifacts:greedy")
    assert "shift is not part of DecimaNetwork" in dagpool_command.error(
        *evaluate, "dagpool.nn:DecimaNetwork@model.pt"
    )
    assert "needs its weights" in dagpool_command.error(*evaluate, LINEAR)
    assert "trap" not in sys.modules


def test_a_configuration_finds_the_module_beside_it(dagpool_command, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("study").mkdir()
    shutil.copy(own_code.__file__, "study/beside.py")
    Path("study/run.yaml").write_text(
        "defaults: dagpool\nagent: {agent_cls: 'beside:Linear', agent_kwargs: {width: 3, note: 7}}"
    )
    dagpool_command.ok(*TINY, "agent.agent_kwargs.width=5", "-f", "study/run.yaml")
    module = dagpool.load_scheduler("study/beside.py:Linear@artifacts")._spec.model.module()
    assert (module.head.in_features, module.note) == (5, "7")
    dagpool_command.ok(
        "train",
        "-f",
        "study/run.yaml",
        "--resume",
        "artifacts",
        "--set",
        "trainer.num_iterations=3",
    )


def test_a_loss_of_ones_own_takes_the_place_of_the_built_in_one():
    def weights(name, **trainer):
        once = {"num_batches": 1, "num_iterations": 1, "entropy_coeff": 0, "opt_cls": "SGD"}
        return last_weights(train({"agent_cls": Linear}, artifacts_dir=name, **once, **trainer))

    start = weights("start", loss=lambda samples: 0 * samples.loss.mean())
    step = weights("ppo") - start
    assert np.abs(step).max() > 1e-6
    np.testing.assert_allclose(weights("own", loss=reinforce) - start, step, atol=1e-7)
    np.testing.assert_allclose(
        weights("back", loss=lambda own: -own.loss) - start, -step, atol=1e-7
    )


def test_the_critic_learns_the_returns():
    trainer = {"gae_lambda": 1, "num_iterations": 12, "num_rollouts": 1, "num_sequences": 16}
    env = ENV | {"num_initial_jobs": 3}
    model = train({"agent_cls": Linear}, env, opt_kwargs={"lr": 0.05}, target_kl=None, **trainer)
    errors = np.genfromtxt(model.parent / "metrics.csv", delimiter=",", names=True)["value_loss"]
    assert errors[-2:].mean() < 0.6 * errors[0]


@pytest.mark.slow
@pytest.mark.parametrize("teacher", ["sjf-capped:c=4,p=0", "pretrained", last_stage, LastStage])
def test_imitation_brings_the_network_near_its_teacher(teacher):
    env = {"job_arrival_cap": 6, "num_initial_jobs": 6, "num_executors": 10}
    trainer = {"num_iterations": 12, "num_batches": 16, "num_sequences": 4, "entropy_coeff": 0}
    model = train(
        {"architecture": "extended"},
        env,
        teacher=teacher,
        opt_cls="Adam",
        opt_kwargs={"lr": 3e-3},
        **trainer,
    )
    losses = np.genfromtxt(model.parent / "metrics.csv", delimiter=",", names=True)["policy_loss"]
    assert losses[-1] < 0.8 * losses[0]
    if isinstance(teacher, str):
        random, taught, own = costs(["random", model, teacher], **env)
        assert abs(taught - own) < 0.4 * abs(random - own)


def test_a_rule_in_numpy_plays_the_same_episodes_in_batches():
    schedulers = [LastStage, last_stage, "support.own_code:last_stage"]
    assert len(set(costs(schedulers, **VARIED, threads=2))) == 1
    for form in ("packed", "padded"):
        env = dagpool.VectorEnv(70, **ENV, observation=form, threads=2)
        packed = dagpool.VectorEnv(70, **ENV)
        obs, _ = packed.reset(seed=0)
        env.reset(seed=0)
        for _ in range(5):
            obs, expected, *_ = packed.step(last_stage(obs))
            np.testing.assert_equal(env.step(env.act(last_stage))[1], expected)


def test_act_plays_a_module_as_it_is_now_and_leaves_its_mode():
    module, env = Linear(), dagpool.VectorEnv(50, **ENV, features="extended", device="cpu")
    obs, _ = env.reset(seed=0)
    greedy = dagpool.load_scheduler(module, greedy=True)
    for slope, count in ((9, 10), (-9, 1)):
        with torch.no_grad():
            module.head.bias[1] = slope
        assert set(env.act(greedy)["num_exec"]) == {count}
    assert all(part.training for part in module.modules())
    np.testing.assert_equal(env.act(module), env.act(module))
    np.testing.assert_equal(env.act(pickle.loads(pickle.dumps(greedy))), env.act(greedy))

    batch = Batch(obs)
    padded, mask = batch.pad(batch.x)
    assert torch.equal(padded[mask], batch.x)
    assert mask.sum(1).tolist() == batch.job_env[batch.job].bincount().tolist()


class Faulty(Linear):
    fault = None

    def forward(self, batch):
        answer = super().forward(batch)
        return type(self).fault(*answer) if type(self).fault else answer


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (lambda s, c, v: s, ValueError, r"must return \(stage scores, count scores\)"),
        (lambda s, c, v: (s[1:], c), ValueError, r"stage scores must be floats of shape \[\d+\]"),
        (lambda s, c, v: (s, c[:, 0]), ValueError, "count scores must be floats of shape"),
        (lambda s, c, v: (s, c[:, :3], v), ValueError, "scores for 3 counts, but 10 are legal"),
        (lambda s, c, v: (s * np.nan, c), ValueError, "Faulty: a score of the stages is -?nan"),
        (lambda s, c, v: (s, c - np.inf, v), ValueError, "all the legal counts are -inf"),
        (lambda s, c, v: (s, c), ValueError, "gae_lambda needs values"),
        (lambda s, c, v: (s, c, v * np.nan), ValueError, "a value is -?nan"),
        (lambda s, c, v: (s.detach(), c.detach(), v.detach()), ValueError, "does not depend on"),
        (lambda s, c, v: 1 / 0, UserCodeError, "Faulty.forward failed: ZeroDivisionError"),
    ],
)
def test_a_fault_is_named_and_the_last_checkpoint_stays_whole(monkeypatch, fault, kind, message):
    def record_and_break(*arguments):
        record(*arguments)
        Faulty.fault = fault

    record, agent, trainer = Recorder.record, {"agent_cls": Faulty}, {"gae_lambda": 0.9}
    with monkeypatch.context() as patch:
        patch.setattr(Faulty, "fault", None)
        patch.setattr(Recorder, "record", record_and_break)
        with pytest.raises(kind, match=message):
            train(agent, resume="run", **trainer)
    assert find_resumption(Path("run"), False).checkpoint.num_done == 1
    resumed, whole = train(agent, resume="run", **trainer), train(agent, **trainer)
    assert last_weights(resumed).tobytes() == last_weights(whole).tobytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["agent.agent_cls=Attention"], "must be DecimaScheduler, or module:Name"),
        (["agent.agent_cls=os:getcwd"], "not a subclass of torch.nn.Module"),
        ([f"agent.agent_cls={LINEAR}", "agent.agent_kwargs.depth=2"], "unexpected keyword"),
        (["agent.agent_cls=torch.nn:Tanh"], "has 0 trainable weights"),
        (["trainer.teacher=sfj"], "trainer.teacher: there is no scheduler"),
        (["trainer.imitation_iterations=3"], "needs a trainer.teacher"),
    ],
)
def test_a_mistake_is_named_before_any_file_is_written(dagpool_command, settings, message):
    assert message in dagpool_command.error(*TINY, *settings)
    assert not Path("artifacts").exists()


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([99, 1], "environment 0: stage_idx must be from -1"),
        ([0, 0], "environment 0: num_exec must be from 1"),
        ([0.0, 1], "must hold integers"),
        ([0, 1, 1], "environment 0: class_idx must be from -1 to 0"),
        ([0, 1, 0, 0], r"must have shape \(2, 2\)"),
    ],
)
def test_a_rules_wrong_action_is_named(factors, message):
    with pytest.raises(ValueError, match=message):
        dagpool.evaluate(lambda obs: np.outer(obs["committable"], factors), episodes=2)


class Mixing(Linear):
    def forward(self, batch):
        stages, counts, _ = super().forward(batch)
        return stages * len(stages) / 50, counts


def test_what_would_mislead_in_silence_is_warned_of():
    with pytest.warns(UserWarning, match="Mixing scores the same observations differently"):
        train({"agent_cls": Mixing})


@pytest.mark.parametrize("architecture", ["flat", "decima", "objectives"])
def test_a_starting_model_of_another_architecture_than_written_is_refused(architecture):
    with pytest.raises(ValueError, match=f"architecture extended, not {architecture}"):
        train({"architecture": architecture, "state_dict_path": "pretrained"})


def test_trajectories_replay_to_the_same_steps():
    schedulers = {"../fair": "fair", "own": LastStage, "model": "pretrained"}
    plain = costs(schedulers.values(), **VARIED)
    results = dagpool.evaluate(schedulers, episodes=4, trajectories="saved", **VARIED)
    assert [own["cost"] for own in results["schedulers"].values()] == plain
    folders = sorted(Path("saved").iterdir())
    assert [folder.name for folder in folders] == ["0-.._fair", "1-own", "2-model"]
    env = dagpool.Env(**VARIED, observation="packed", features="extended", allow_decline=True)
    for folder in folders:
        saved = dict(np.load(folder / "3.npz"))
        obs, _ = env.reset(seed=dagpool.episode_seeds()[3])
        assert len(Linear()(Batch(saved))[2]) == len(saved["reward"])
        rows = saved["job_ptr"][saved["env_ptr"]]
        for step, reward in enumerate(saved["reward"]):
            np.testing.assert_equal(obs["x"], saved["x"][rows[step] : rows[step + 1]])
            obs, got, done, *_ = env.step(
                {key: saved[key][step] for key in ("stage_idx", "num_exec")}
            )
            assert got == reward
        assert done
    with pytest.raises(ValueError, match="not an empty folder"):
        dagpool.evaluate("fair", trajectories="saved")


class Closed(Linear):
    def __init__(self):
        super().__init__()
        self.inner = torch.nn.Linear(16, 16)
        self.unused = torch.nn.Linear(1, 1, bias=False)
        self.embed = lambda x: self.inner(x)
        self.forward = torch.compile(self.forward, backend="eager")

    def forward(self, batch):
        stages, slope, _ = self.head(self.body(self.embed(batch.x))).T
        return stages, slope[:, None] * batch.counts.log()


@pytest.mark.slow
def test_layers_behind_closures_learn_and_an_idle_one_is_named():
    with pytest.warns(UserWarning, match="Closed's unused.weight got no gradient"):
        trained = torch.load(train({"agent_cls": Closed}, seed=3), weights_only=True)
    torch.manual_seed(3)
    for name, start in Closed().named_parameters():
        assert torch.equal(trained[name], start) == name.startswith(("frozen", "unused")), name


def test_a_modules_scales_are_kept_or_their_loss_is_refused():
    saved_built_in("decima")
    torch.save(DecimaNetwork.load("start.pt").state_dict(), "again.pt")
    assert len(set(costs(["start.pt", "again.pt"], **ENV))) == 1
    torch.save(dict(Linear().state_dict()), "copied.pt")
    with pytest.raises(ValueError, match="it has lost the record"):
        dagpool.load_scheduler(f"{LINEAR}@copied.pt")
    dagpool.load_scheduler(f"{LINEAR}@copied.pt", agent={"architecture": "decima"})


def test_weights_from_under_torch_compile_are_loaded():
    module = Linear()
    torch.save(module.state_dict(), "plain.pt")
    torch.save(torch.compile(module, backend="eager").state_dict(), "compiled.pt")
    assert len(set(costs([f"{LINEAR}@plain.pt", f"{LINEAR}@compiled.pt"], **ENV))) == 1


@pytest.mark.parametrize("settings", [{}, {"rules": "spark"}])
def test_a_class_is_shown_the_same_whether_it_is_played_or_recorded(settings):
    class Watching(LastStage):
        def schedule(self, obs):
            seen.append({key: str(value) for key, value in obs.items()})
            return super().schedule(obs)

    seen = []
    dagpool.evaluate(Watching, episodes=1, **ENV, **settings)
    played, seen = seen, []
    dagpool.evaluate(Watching, episodes=1, trajectories="steps", **ENV, **settings)
    assert seen == played
