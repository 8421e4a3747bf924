"""Reads a workflow in WfCommons' JSON, of the schemas 1.0 to 1.5."""

import json
from collections import Counter
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from dagpool import _core
from dagpool._workloads.instances.instance import WORKFLOW, Instance

_Amount = Annotated[float, Meta(ge=0, le=1e12)]


class _Task(Struct, rename="camel"):
    """From schema 1.5 on, a task has one entry with its edges and another with its run."""

    name: str | None = None
    id: str | None = None
    parents: list[str] = []
    children: list[str] = []
    runtime_in_seconds: Any = None
    runtime: Any = None
    machines: list[str] = []
    machine: str | None = None
    core_count: _Amount | None = None
    cores: _Amount | None = None


class _Cpu(Struct, rename="camel"):
    core_count: _Amount | None = None
    count: _Amount | None = None
    speed_in_mhz: _Amount | None = field(name="speedInMHz", default=None)
    speed: _Amount | None = None


class _Machine(Struct, rename="camel"):
    node_name: str = ""
    cpu: _Cpu = field(default_factory=_Cpu)


class _Part(Struct):
    tasks: list[_Task] = []
    jobs: list[_Task] = []
    machines: list[_Machine] = []


class _Workflow(_Part):
    specification: _Part | None = None
    execution: _Part | None = None


class _File(Struct):
    workflow: _Workflow


def read_workflow(text: str) -> Instance:
    try:
        workflow = msgspec.convert(json.loads(text), _File, strict=False).workflow
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {error.lineno}: {error.msg.removesuffix(' at')} at column {error.colno}"
        ) from None
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(f"not a workflow of WfCommons: {error}") from None
    return _Reader(text, workflow).instance()


class _Reader:
    def __init__(self, text: str, workflow: _Workflow) -> None:
        self._text = text
        plan, run = workflow.specification or workflow, workflow.execution or workflow
        self._tasks = plan.tasks or plan.jobs
        if not 0 < len(self._tasks) <= _core.MAX_STAGES_IN_JOB:
            raise ValueError(
                f"it has {len(self._tasks):,} tasks, and needs 1 to {_core.MAX_STAGES_IN_JOB:,}"
            )
        self._keys = [(own.id if workflow.specification else own.name) or "" for own in self._tasks]
        self._places = {key: place for place, key in enumerate(self._keys)}
        for key, count in Counter(self._keys).items():
            if count > 1 or not (0 < len(key) <= 200 and key.isprintable()):
                raise self._error(
                    key, "it needs an id of its own, of 1 to 200 printable characters"
                )
        runs = {own.id: own for own in run.tasks}
        self._runs = [runs.get(own.id, own) if workflow.execution else own for own in self._tasks]

        self._machines = run.machines
        speeds = {own.node_name: own.cpu.speed_in_mhz or own.cpu.speed for own in run.machines}
        fastest = max(filter(None, speeds.values()), default=1)
        self._speeds = {name: (speed or fastest) / fastest for name, speed in speeds.items()}

    def _error(self, key: str, problem: str, last: bool = False) -> ValueError:
        """Names the line of the task's first or last entry."""
        quoted = json.dumps(key)
        find = self._text.rfind if last else self._text.find
        place = next(
            (at for name in ('"id": ', '"name": ', "") if (at := find(name + quoted)) >= 0), 0
        )
        return ValueError(
            f"line {self._text.count(chr(10), 0, place) + 1}: task {key[:200]}: {problem}"
        )

    def instance(self) -> Instance:
        stages = [
            {"name": key, "tasks": 1, "parents": parents, "duration_ms": self._duration(key, run)}
            for key, parents, run in zip(self._keys, self._parents(), self._runs, strict=True)
        ]
        notes = ["Moving files takes no time here, and memory limits nothing."]
        if wide := sum((own.core_count or own.cores or 1) > 1 for own in self._runs):
            notes.append(f"{wide:,} task(s) ran on several cores, and take one executor here.")
        if not self._machines:
            notes.append("It describes no machines: set env.num_executors or env.classes.")
        return Instance(WORKFLOW, [stages], self._classes(), tuple(notes))

    def _parents(self) -> list[list[int]]:
        """An edge may be listed at either of its ends."""
        parents: list[set[int]] = [set() for _ in self._tasks]
        for place, (key, task) in enumerate(zip(self._keys, self._tasks, strict=True)):
            for other in {*task.parents, *task.children} - self._places.keys():
                raise self._error(key, f"it has an edge to {other[:200]}, which is no task")
            parents[place].update(self._places[other] for other in task.parents)
            for other in task.children:
                parents[self._places[other]].add(place)
        lists = [sorted(own) for own in parents]
        if cycle := _core.find_cycle(lists):
            raise self._error(
                self._keys[cycle[0]], f"it depends on itself, through {self._keys[cycle[1]][:200]}"
            )
        return lists

    def _duration(self, key: str, run: _Task) -> int:
        """Returns the ms that it would take on the fastest machine."""
        seconds = run.runtime if run.runtime_in_seconds is None else run.runtime_in_seconds
        limit = _core.MAX_DURATION // 1000
        if not (type(seconds) in (int, float) and 0 <= seconds <= limit):
            raise self._error(key, f"it needs a runtimeInSeconds from 0 to {limit:,}", last=True)
        machine = run.machines[0] if run.machines else run.machine
        return round(1000 * float(seconds) * self._speeds.get(machine or "", 1))

    def _classes(self) -> list[dict[str, Any]]:
        """The cores of all machines of one speed are a class, named after the first of them."""
        classes: dict[float, dict[str, Any]] = {}
        for number, machine in enumerate(self._machines):
            speed = self._speeds[machine.node_name]
            own = classes.setdefault(speed, {"name": f"m{number}", "count": 0, "speed": speed})
            own["count"] += max(round(machine.cpu.core_count or machine.cpu.count or 1), 1)
        return list(classes.values())
