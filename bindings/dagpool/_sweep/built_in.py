"""The actions `train`, `eval` and `import`.

They pass files on by name: an input's folder may hold a workload, a model and a configuration.
"""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.code import find_code, module_of
from dagpool._base.code_versions import files_of_module
from dagpool._base.schema import Given, values_of
from dagpool._base.text import suggestion
from dagpool._base.threads import torch_threads
from dagpool._evaluation.outcomes import DURATION, Measure, mean_cost, pooled_duration
from dagpool._evaluation.run import compare_schedulers
from dagpool._schedulers.model_files import load_model
from dagpool._schedulers.resolve import find_scheduler, model_path
from dagpool._settings import arguments, defaults
from dagpool._settings.config import load_settings, merged, parse_dotted
from dagpool._settings.env import EnvSettings
from dagpool._settings.options import EvalOptions, ImportOptions, parse_options
from dagpool._settings.resolve import TrainRequest, resolve_settings
from dagpool._settings.table import Settings
from dagpool._settings.user_code import CODE_KEYS, code_in, code_in_scheduler, innermost
from dagpool._signals.find import signal_path
from dagpool._sweep.actions import Action, Inputs, Params
from dagpool._sweep.store import CONFIG, MODEL, WORKLOAD, start_afresh
from dagpool._training.resume import checkpoints_of
from dagpool._training.scenarios import all_scenarios
from dagpool._training.session import make_validator
from dagpool._training.start import start_or_resume
from dagpool._workloads.find import find_workload_file, workload_path
from dagpool._workloads.summary import Summary


def takes_fractions(key: str) -> bool:
    if key.startswith("agent.agent_kwargs."):  # These take anything, so a range's ends decide.
        return False
    for fraction in (0.5, 1.5):
        with contextlib.suppress(ValueError):
            return bool(parse_dotted({key: fraction}))
    return False


def _handed_on(inputs: Inputs, name: str) -> Path | None:
    found = [path for each in inputs.values() if (path := Path(each["folder"], name)).is_file()]
    if len(found) > 1:
        raise ValueError(f"more than one input has a {name}")
    return found[0] if found else None


def _at_the_same_rate(env: EnvSettings, params: Params) -> EnvSettings:
    """A load that nobody has asked for must not bring more jobs to a larger cluster."""
    file, key = find_workload_file(env.workload_name), "env.num_executors"
    if not file or env.load != defaults.default_load(file, env.num_executors):
        return env
    size = arguments.parse_num_executors(params.get(key, env.num_executors), key)
    return dataclasses.replace(env, load=defaults.default_load(file, size))


class _Simulation(Action):
    """What `train` and `eval` share: their parameters are settings, over those of their inputs."""

    own_params: Sequence[str]  # These are its parameters that are no settings.
    file_params = (
        *("file", "scheduler", "agent.state_dict_path", "trainer.mix", *CODE_KEYS),
        *("workload", "env.workload", "env.dataset", "env.data_sampler_cls", "env.query_dir"),
        "env.signal",
    )

    def _settings(self, params: Params) -> Settings:
        """Returns the settings as far as they are known without the inputs."""
        raise NotImplementedError

    def _given(self, inputs: Inputs, params: Params) -> Given:
        """Takes over an input's scenario and workload, and then sets the dotted parameters."""
        given: Given = {}
        if config := _handed_on(inputs, CONFIG):
            trained = load_settings(config)
            env = values_of(_at_the_same_rate(trained.env, params))
            given = {f"env.{key}": value for key, value in env.items()}
            if "env.signal_weight" in params:  # That is one point of the model's range.
                given["env.min_signal_weight"] = None
            # The sweep's own train step has named this code.
            given |= {key: own for key, own in code_in(trained).items() if key.startswith("agent.")}
        if workload := _handed_on(inputs, WORKLOAD):
            given["env.workload"] = str(workload)
        for key, value in params.items():
            if key in self.own_params:
                continue
            if "." not in key:
                hint = suggestion(key, [*self.own_params, "a setting, such as env.num_executors"])
                raise ValueError(f"there is no parameter {key}: {hint}")
            if key.endswith(("hid_dims", "betas", "mix")) and not isinstance(value, list):
                raise ValueError(f"{key}: a list means choices, so write one list as [[32, 32]]")
            given = merged(given, parse_dotted({key: value}))
        return given

    def check(self, params: Params, sources: Sequence[str]) -> None:
        for kind in ("train", "import"):
            if sources.count(kind) > 1:
                raise ValueError(f"it can have only one {kind} step among its inputs")
        env = self._settings(params).env
        if not sources and str(env.workload_name).lower() != "tpch":  # Workers download that.
            env.native(env.load_workload())

    def files_read(self, params: Params) -> list[Path]:
        settings = self._settings(params)
        agent, trainer = settings.agent, settings.trainer
        workloads = [settings.env.workload_name, *(each.get("workload") for each in trainer.mix)]
        files = [_config_file(params), *map(workload_path, workloads)]
        files += map(
            signal_path, [settings.env.signal, *(each.get("signal") for each in trainer.mix)]
        )
        files.append(model_path(agent.state_dict_path) if agent.state_dict_path else None)
        schedulers = filter(None, [trainer.teacher, params.get("scheduler")])
        for name in dict.fromkeys([*code_in(settings).values(), *schedulers]):
            if code := code_in_scheduler(name):
                files += files_of_module(module_of(code))
            if code != innermost(name) and (source := find_scheduler(name, agent).source):
                files.append(source[0])
        return list(filter(None, files))

    def has_own_objective(self, params: Params) -> bool:
        return Measure.of(self._settings(params).env) != DURATION


def _config_file(params: Params) -> Path | None:
    return Path(parsers.text(params["file"], "file")).expanduser() if params.get("file") else None


class Train(_Simulation):
    own_params = ("file", "workload")
    metrics = (
        *("mean_job_duration_s", "cost", "over_fair", "geometric_mean_s"),
        *("stalled", "iterations"),
    )

    def _request(self, inputs: Inputs, params: Params) -> TrainRequest:
        if model := _handed_on(inputs, MODEL):
            params = {"agent.state_dict_path": model, **params}
        given = self._given(inputs, params)
        return TrainRequest(_config_file(params) or {}, params.get("workload"), given)

    def _settings(self, params: Params) -> Settings:
        return self._request({}, params).new_settings

    def check(self, params: Params, sources: Sequence[str]) -> None:
        super().check(params, sources)
        settings = self._settings(params)
        settings.trainer.check()
        settings.agent.native()
        for key, name in code_in(settings).items():
            if key != "trainer.teacher":
                find_code(name)
        if settings.agent.is_module:
            from dagpool._schedulers.module import ModuleModel  # Only a module needs its torch.

            ModuleModel.fresh(settings.agent, 0)

    def __call__(self, inputs: Inputs, params: Params, folder: Path, threads: int) -> Params:
        if (folder / MODEL).exists() and not checkpoints_of(folder):  # It cannot be resumed.
            start_afresh(folder)
        start_or_resume(self._request(inputs, params), folder, threads)
        iterations = len((folder / "metrics.csv").read_text().splitlines()) - 1
        return {**_scores(folder, threads), "iterations": iterations}


def _scores(folder: Path, threads: int) -> dict[str, float]:
    """Plays a run's validation episodes with its model, which repeats their outcomes.

    Its table of metrics has no stalls, and does not say which row the kept weights belong to.
    """
    run, pool = load_settings(folder / CONFIG), _core.ThreadPool(threads)
    model = load_model(folder / MODEL, run.agent)
    validator = make_validator(model, run.trainer, all_scenarios(run.trainer, run.env), pool)
    with torch_threads(threads if run.agent.is_module else 1):
        outcomes = validator.validate(0, model.weights).outcomes
    measure = Measure.of(run.env)
    fair = measure.pooled(validator.play(_core.make_heuristic("fair"))[0])
    durations = list(map(pooled_duration, outcomes))
    return {
        "cost": mean_cost(outcomes[0]),
        "mean_job_duration_s": durations[0],
        "over_fair": measure.pooled(outcomes[0]) / (fair or 1),
        "geometric_mean_s": math.prod(each ** (1 / len(durations)) for each in durations),
        "stalled": sum(int(each["stalls"].sum()) for each in outcomes),
    }


class Eval(_Simulation):
    own_params = ("scheduler", "episodes", "seed", "tune", "workload")
    metrics = (
        *("mean_job_duration_s", "stderr_s", "cost", "makespan_s", "utilisation", "stalled"),
        *("p50_s", "p90_s", "p99_s", "signal_cost"),
    )

    def _settings(self, params: Params) -> Settings:
        return resolve_settings(self._given({}, params), params.get("workload"), training=False)

    def check(self, params: Params, sources: Sequence[str]) -> None:
        unused = ("trainer.",) if "scheduler" in params else ("trainer.", "agent.")
        if wrong := [key for key in params if key.startswith(unused)]:
            raise ValueError(f"{wrong[0]} means nothing to eval")
        super().check(params, sources)
        parse_options(EvalOptions, params)
        settings = self._settings(params)
        if "scheduler" in params:
            find_scheduler(params["scheduler"], settings.agent, settings.env.num_executors)
        elif not set(sources) - {"eval", "import"}:
            raise ValueError("it needs the parameter scheduler, or an input that makes a model")

    def __call__(self, inputs: Inputs, params: Params, folder: Path, threads: int) -> Params:
        scheduler = params.get("scheduler") or _handed_on(inputs, MODEL)
        if scheduler is None:
            raise ValueError(f"no input has a {MODEL} in its folder")
        options = parse_options(EvalOptions, {**params, "threads": threads})
        given, workload = self._given(inputs, params), params.get("workload")
        comparison = compare_schedulers({"own": scheduler}, given, workload, options)
        own = comparison.to_json()["schedulers"]["own"]
        own |= {f"p{rank}_s": value for rank, value in own["percentiles_s"].items()}
        return {key: own[key] for key in self.metrics if key in own}


class Import(Action):
    file_params = ("path",)
    metrics = ("templates", "stages", "edges", "tasks", "total_work_s", "dropped")

    def files_read(self, params: Params) -> list[Path]:
        given = params.get("path")
        listed = given if isinstance(given, list) else [given]
        return [Path(parsers.text(path, "the parameter path")).expanduser() for path in listed]

    def check(self, params: Params, sources: Sequence[str]) -> None:
        for key in params.keys() - {"path", "max_jobs"}:
            raise ValueError(f"there is no parameter {key}: it takes path and max_jobs")
        parse_options(ImportOptions, params)
        for path in self.files_read(params):
            if not path.exists():
                raise ValueError(f"there is no {path}")

    def __call__(self, inputs: Inputs, params: Params, folder: Path, threads: int) -> Params:
        from dagpool._workloads.importing import import_jobs

        max_jobs = parse_options(ImportOptions, params).max_jobs
        imported = import_jobs(self.files_read(params), max_jobs, quiet=True)
        print(imported.to_text())
        workload = imported.workload()
        workload.save(folder / WORKLOAD)
        summary = Summary(workload._native, {}).to_json() | {"dropped": imported.dropped.total()}
        return {key: summary[key] for key in self.metrics}


BUILT_IN: dict[str, type[Action]] = {"train": Train, "eval": Eval, "import": Import}
