"""The native batch of environments that both `Env` and `VectorEnv` step, save and draw."""

import dataclasses
import functools
import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from gymnasium import spaces

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.actions import gymnasium_space
from dagpool._base.text import size_text, suggestion
from dagpool._env.memory import check_initial_jobs, free_host_bytes, simulator_bytes
from dagpool._env.options import EnvOptions
from dagpool._env.spaces import observation_space
from dagpool._env.timeline import Timeline
from dagpool._signals.find import signal_path
from dagpool._workloads.file import Workload

MAX_PADDED_ACTIONS = 1 << 24

_parse_time = parsers.milliseconds(0, _core.MAX_TIME)
_parse_importance = parsers.number(0, _core.MAX_IMPORTANCE)


def _parse_terms(given: object, where: str) -> tuple[float | None, int | None]:
    if not (isinstance(given, Mapping) and given.keys() <= {"importance", "deadline_ms"}):
        raise ValueError(
            f"the third entry of {where} must be a dict with importance or deadline_ms, "
            f"not {given!r}"
        )
    return (
        parsers.optional(_parse_importance)(given.get("importance"), f"the importance of {where}"),
        parsers.optional(_parse_time)(given.get("deadline_ms"), f"the deadline_ms of {where}"),
    )


def episode_stats(totals: npt.NDArray[np.void], wall_time: Any) -> dict[str, Any]:
    """Returns an array for each statistic, from totals of episodes that ended at `wall_time`."""
    length = np.maximum(wall_time, 1)
    return {
        "mean_job_duration_s": totals["job_time"] / totals["jobs_arrived"] / 1000,
        "avg_num_jobs": totals["job_time"] / length,
        "utilisation": totals["busy_time"] / length / totals["num_executors"],
        "jobs_arrived": totals["jobs_arrived"],
        "jobs_completed": totals["jobs_completed"],
        "decisions": totals["decisions"],
        "return": totals["reward"],
        "cost": totals["cost"],
        "counted_cost": totals["counted_cost"],
        "signal_cost": totals["signal_cost"],
    }


class Layout(NamedTuple):
    """How a batch is divided and stepped. Pickles hold these names."""

    part_sizes: tuple[int, ...] = (1,)
    num_rollouts: int = 1
    autoreset: str = "DISABLED"
    threads: int = 1
    record_jobs: bool = False
    max_episode_steps: int | None = None


_SINGLE = Layout(record_jobs=True)


class Engine:
    """A native batch with what is needed to make it again. Copies and pickles go on identically."""

    def __init__(
        self, options: EnvOptions, layout: Layout = _SINGLE, workload: _core.Workload | None = None
    ) -> None:
        self.workload = workload or options.load_workload()
        if not isinstance(options.workload, Workload):
            # The workload is named by its full path, so that a pickle finds it from any working
            # directory.
            options = dataclasses.replace(options, workload=self.workload.name)
        if (path := signal_path(options.signal)) and path.is_file():  # So is a signal.
            options = dataclasses.replace(options, signal=str(path.absolute()))
        self.options, self.layout = options, layout
        self._screen: Any = None
        self.num_envs = sum(layout.part_sizes)
        self.padding = None
        if options.observation == "padded":
            self.padding = _core.Padding(self.workload, options.max_jobs, options.max_stages)
        recording = _core.Recording.JOBS if layout.record_jobs else _core.Recording.NOTHING
        batch_options = _core.EnvBatchOptions(
            layout.part_sizes,
            layout.num_rollouts,
            getattr(_core.Autoreset, layout.autoreset),
            options.declines,
            options.on_invalid == "clip",
            options.has_job_info,
            self.padding,
            _core.Recording.EXECUTORS if options.render_mode else recording,
            layout.max_episode_steps,
            options.extended,
        )
        config = options.native(self.workload)
        self.actions = _core.ActionSpace(config, batch_options)
        self._check_size()
        # The pool is not interruptible, because that would leave half of a batch stepped.
        self.pool = _core.ThreadPool(layout.threads, interruptible=False)
        self.native = _core.EnvBatch(config, batch_options, self.pool, secrets.randbits(64))

    def _check_size(self) -> None:
        if self.actions.num_flat > MAX_PADDED_ACTIONS:
            raise ValueError(
                f"max_stages x num_executors gives {self.actions.num_flat:,} actions; the limit is "
                f"{MAX_PADDED_ACTIONS:,}. Packed observations have none"
            )
        check_initial_jobs(self.options, self.workload)
        each = simulator_bytes(self.options, self.workload, self.options.num_initial_jobs)
        if self.padding:
            # This counts an observation, and the bounds that Gymnasium keeps for its space.
            each += 6 * (
                self.actions.num_flat
                + (100 if self.options.extended else 24) * self.padding.max_rows
                + 5 * self.options.classes_on_offer * self.padding.max_rows
                + 16 * self.padding.max_edges
            )
        # A small batch is not checked, because asking the system takes longer than copying one.
        if (needed := self.num_envs * each) > 1 << 26 and needed > (free := free_host_bytes()):
            raise ValueError(
                f"{self.num_envs:,} environments need about {size_text(needed)} of memory, "
                f"and {size_text(free)} is free"
            )

    def single_spaces(self) -> tuple[spaces.Dict, spaces.Space[Any]]:
        """Returns the spaces of one environment's observations and actions."""
        options, executors = self.options, self.options.num_executors
        classes = options.classes_on_offer
        padded = (
            self.padding.dimensions(executors, classes, self.actions, options.extended)
            if self.padding
            else None
        )
        return observation_space(options, padded), gymnasium_space(
            self.actions, executors, classes, bool(options.signal)
        )

    def reset(
        self, mask: npt.NDArray[np.bool_], seeds: Sequence[int | None], options: Mapping[str, Any]
    ) -> None:
        """Begins an episode in each masked environment. `options` are those of `Env.reset`."""
        for name in options:
            if name not in ("arrivals", "time_limit"):
                known = ["arrivals", "time_limit", *["reset_mask"] * (len(mask) > 1)]
                raise ValueError(f"there is no option {name}: {suggestion(str(name), known)}")
        limit, arrivals = options.get("time_limit"), options.get("arrivals")
        if limit is not None:
            is_infinite = isinstance(limit, float) and limit == math.inf
            limit = _core.NEVER if is_infinite else _parse_time(limit, "time_limit")
        self.native.reset(mask, seeds, limit, None if arrivals is None else self._parse(arrivals))
        self.check_padding(self.native.reports((0, len(mask))), 0, mask)

    def fork(
        self, origins: npt.NDArray[np.int32], seeds: npt.NDArray[np.uint64], threads: int
    ) -> "Engine":
        """Returns a batch with a fork of each of these environments."""
        options = dataclasses.replace(
            self.options,
            observation="padded" if self.padding else "packed",
            allow_decline=self.options.declines,
            render_mode=None,
        )
        autoreset = "NEXT_STEP" if options.has_end else "DISABLED"
        steps = self.layout.max_episode_steps
        layout = Layout((len(origins),), 1, autoreset, threads, max_episode_steps=steps)
        forks = Engine(options, layout, self.workload)
        forks.native.fork(self.native, origins, seeds)
        return forks

    def check_padding(self, reports: npt.NDArray[np.void], first: int, mask: Any = True) -> None:
        """Raises for an overflow among the masked reports, unless it may just truncate."""
        raising = self.options.on_overflow == "raise"
        wrong = mask & (reports["unfit_start"] | (reports["overflow"] & raising))
        if wrong.any():
            index = int(wrong.argmax())
            other = "" if reports["unfit_start"][index] else ", or pass on_overflow='truncate'"
            raise OverflowError(
                f"environment {first + index} holds more than the padding's "
                f"{self.options.max_jobs} jobs or {self.options.max_stages} stages, so its episode "
                f"is over: raise max_jobs and max_stages{other}"
            )

    def _parse(self, arrivals: object) -> list[tuple[int, int, float | None, int | None]]:
        if not isinstance(arrivals, Iterable):
            raise ValueError(f"arrivals must be a list of (time, template), not {arrivals!r}")
        templates = {name: index for index, name in enumerate(self.workload.template_names)}
        parse_index = parsers.integer(0, len(templates) - 1)
        parsed = []
        for index, arrival in enumerate(arrivals):
            where = f"arrivals[{index}]"
            try:
                time, template, terms = arrival if len(arrival) == 3 else (*arrival, {})
            except (TypeError, ValueError):
                raise ValueError(f"{where} must be (time, template), not {arrival!r}") from None
            if not isinstance(template, str):
                dag = parse_index(template, f"the template of {where}")
            elif template in templates:
                dag = templates[template]
            else:
                hint = suggestion(template, templates)
                raise ValueError(f"{where}: there is no template {template}: {hint}")
            parsed.append(
                (_parse_time(time, f"the time of {where}"), dag, *_parse_terms(terms, where))
            )
        return parsed

    def render(self, last: bool = True) -> tuple[npt.NDArray[np.uint8], ...] | None:
        """Draws Gantt charts: each environment's as an array, or the first one's in a window.

        Unless it is the `last` picture of an episode, the window may skip it.
        """
        if self.options.render_mode is None:
            return None
        from dagpool._env.gantt import Screen, picture  # matplotlib is slow to import.

        if self.options.render_mode == "rgb_array":
            return tuple(picture(self.timeline(env)) for env in range(self.num_envs))
        self._screen = self._screen or Screen()
        self._screen.show(lambda: self.timeline(0), last)
        return None

    def timeline(self, env: int) -> Timeline:
        native, size, classes = self.native, self.options.num_executors, self.options.classes
        signal = functools.partial(native.signal_at, env) if self.options.signal else None
        return Timeline(
            native.history(env).marks(), native.jobs(env), native.now(env), size, classes, signal
        )

    def close_window(self) -> None:
        if self._screen is not None:
            self._screen.close()
            self._screen = None

    def __deepcopy__(self, _memo: object) -> "Engine":
        copy = Engine(self.options, self.layout, self.workload)
        copy.native.load(self.native.save())
        return copy

    def __getstate__(self) -> dict[str, Any]:
        return {
            "options": dataclasses.asdict(self.options),
            "layout": self.layout._asdict(),
            "fingerprint": self.workload.fingerprint,
            "words": self.native.save(),  # These words have a format version of their own.
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Engine.__init__(self, EnvOptions(**state["options"]), Layout(**state["layout"]))
        if not self.workload.had_fingerprint(state["fingerprint"]):
            raise ValueError(f"the workload {self.workload.name} has changed since this was saved")
        self.native.load(state["words"])
