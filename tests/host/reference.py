"""The rules of docs/simulator.md, word for word and with no care for speed."""

import heapq
import itertools
import math
from collections import Counter
from dataclasses import dataclass, field

LADDER = (5, 10, 20, 40, 50, 60, 80, 100)
RELEASE = "release"
GOES_ON = "the next task of a stage that still has demand"


def draw(key, index):
    z = (key + 0x9E3779B97F4A7C15 * (index + 1)) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


@dataclass(eq=False)
class Pool:
    job: "Job | None"
    commitments: list = field(default_factory=list)  # a destination and a class for each executor


class Stage(Pool):
    def __init__(self, job, index, spec):
        super().__init__(job)
        self.index = index
        self.parent_indices, self.num_tasks, self.levels, *factors = spec
        self.factors = factors or [1]  # for each class, or 0 where it does not fit
        self.remaining = self.unended = self.num_tasks
        values = [value for lists in self.levels.values() for each in lists for value in each]
        self.estimate = self.latest = sum(values) / len(values)

    def parents(self):
        return [self.job.stages[index] for index in self.parent_indices]

    def runnable(self):
        return self.unended > 0 and not any(parent.unended for parent in self.parents())


class Job:
    def __init__(self, number, arrival, specs):
        self.number, self.arrival, self.completion, self.supply = number, arrival, math.inf, 0
        self.pool = Pool(self)
        self.stages = [Stage(self, index, spec) for index, spec in enumerate(specs)]


@dataclass(eq=False)
class Executor:
    pool: Pool | None
    attached: Job | None = None
    bound_for: Stage | None = None
    remembers: Stage | None = None
    busy: bool = False
    of_class: int = 0


class Reference:
    """An arrival is (time, stages), a stage (parents, tasks, {level: (fresh, first, rest)})."""

    slowest = 1  # the largest factor on any duration, if that is more

    def __init__(self, seed, arrivals, num_executors, moving_delay, warmup_delay, beta):
        self.seed, self.beta = seed, beta
        self.moving_delay, self.warmup_delay = moving_delay, warmup_delay
        self.now, self.events, self.order = 0, [], itertools.count()
        self.active, self.picked = [], []
        self.source = self.common = Pool(None)
        self.executors = [Executor(self.common) for _ in range(num_executors)]
        self.jobs = [Job(number, *arrival) for number, arrival in enumerate(arrivals)]
        for job in self.jobs:
            self.push(job.arrival, self.job_arrives, job)
        while self.events and self.events[0][0] == 0:
            self.handle_next()

    def push(self, time, handler, subject):
        heapq.heappush(self.events, (time, next(self.order), handler, subject))

    def handle_next(self):
        self.now, _, handler, subject = heapq.heappop(self.events)
        return handler(subject)

    def idle_in(self, pool):
        return [each for each in self.executors if each.pool is pool and not each.busy]

    def committable(self, of_class=None):
        if self.source is None:
            return 0
        there = Counter(each.of_class for each in self.executors if each.pool is self.source)
        there.subtract(own for _, own in self.source.commitments)
        return there.total() if of_class is None else there[of_class]

    def demand(self, stage):
        pools = {each.pool for each in self.executors if each.pool}
        committed = sum(to is stage for pool in pools for to, _ in pool.commitments)
        return stage.remaining - committed - sum(each.bound_for is stage for each in self.executors)

    def schedulable(self, jobs, exempt):
        return [
            stage
            for job in jobs
            if job is exempt or job.supply < len(self.executors)
            for stage in job.stages
            if stage not in self.picked
            and self.demand(stage) > 0
            and all(self.demand(parent) <= 0 for parent in stage.parents())
        ]

    def choices(self):
        return self.schedulable(self.active, self.source and self.source.job)

    def commit(self, destination, count, of_class=0):
        self.source.commitments += [(destination, of_class)] * count
        if destination != RELEASE and destination.job is not self.source.job:
            destination.job.supply += count

    def step(self, stage_idx, num_exec):
        """Returns the reward, terminated and stalled."""
        if stage_idx >= 0:
            stage = self.choices()[stage_idx]
            self.commit(stage, min(num_exec, self.demand(stage)))
            self.picked.append(stage)
            if self.committable() and self.choices():
                return 0, False, False
        self.commit(RELEASE, self.committable())
        return self.end_round()

    def end_round(self):
        for executor in self.idle_in(self.source):
            self.take(executor)
        self.source, self.picked, start = None, [], self.now

        while self.events:
            if self.handle_next() != GOES_ON and self.opens_round():
                return self.reward(start, self.now), False, False
        work = sum(stage.remaining * stage.estimate for job in self.active for stage in job.stages)
        work *= self.slowest
        return self.reward(start, self.now + work), not self.active, bool(self.active)

    def opens_round(self):
        if not self.committable():
            return False
        if self.choices():
            return True
        for executor in self.idle_in(self.source):
            self.release(executor)
        self.source = None
        return False

    def reward(self, start, end):
        spans = [(max(job.arrival, start), min(job.completion, end)) for job in self.jobs]
        spans = [(a - start, b - start) for a, b in spans if a < b]
        if self.beta == 0:
            return -sum(b - a for a, b in spans)
        rate = self.beta / 1000
        return -sum(math.exp(-rate * a) - math.exp(-rate * b) for a, b in spans) / self.beta

    def job_arrives(self, job):
        self.active.append(job)
        if self.idle_in(self.common):
            self.source = self.common

    def executor_arrives(self, executor):
        stage, executor.bound_for = executor.bound_for, None
        executor.attached, executor.pool = stage.job, stage.job.pool
        self.dispatch(executor, stage)

    def task_ends(self, executor):
        stage, job = executor.pool, executor.attached
        waiting = [child for child in job.stages if not child.runnable()]
        stage.unended -= 1
        if stage.remaining > 0:
            self.launch(executor, stage)
            return GOES_ON if self.demand(stage) > 0 else None
        executor.busy = False
        unlocked = any(child.runnable() for child in waiting)
        if not any(each.unended for each in job.stages):
            self.active.remove(job)
            job.completion = self.now
            for idle in self.idle_in(job.pool):
                self.release(idle)
        took = any(own == executor.of_class for _, own in stage.commitments)
        if took:
            self.take(executor)
        else:
            executor.remembers = None
            if unlocked:
                self.release(executor)
        if unlocked:
            self.source = job.pool
        elif not took:
            self.source = stage
        return None

    def take(self, executor):
        queue = executor.pool.commitments
        destination, _ = queue.pop([own for _, own in queue].index(executor.of_class))
        if destination == RELEASE:
            self.release(executor)
            return
        if destination.job is not executor.pool.job:
            destination.job.supply -= 1
        self.dispatch(executor, destination)

    def release(self, executor):
        job = executor.pool.job
        if job and any(stage.remaining for stage in job.stages):
            executor.pool = job.pool
        elif job:
            executor.pool, executor.attached, executor.remembers = self.common, None, None

    def dispatch(self, executor, stage):
        own = executor.attached
        if stage.remaining == 0:
            others = self.schedulable([own] if own else [], own)
            others += self.schedulable([job for job in self.active if job is not own], None)
            if others := [other for other in others if other.factors[executor.of_class]]:
                self.dispatch(executor, others[0])
            else:
                self.release(executor)
        elif own is not stage.job:
            stage.job.supply += 1
            if executor.pool.job:
                executor.pool.job.supply -= 1
            executor.pool = executor.attached = executor.remembers = None
            executor.bound_for = stage
            self.push(self.now + self.moving_delay, self.executor_arrives, executor)
        elif not stage.runnable():
            executor.pool, executor.remembers = own.pool, None
        else:
            executor.pool = stage
            self.launch(executor, stage)

    def launch(self, executor, stage):
        stage.latest = self.duration(executor, stage) * stage.factors[executor.of_class]
        stage.remaining -= 1
        executor.remembers, executor.busy = stage, True
        self.push(self.now + stage.latest, self.task_ends, executor)

    def duration(self, executor, stage):
        key = draw(draw(self.seed, stage.job.number), stage.index)
        high, low = divmod(draw(key, stage.num_tasks - stage.remaining), 2**32)
        n = sum(each.attached is stage.job for each in self.executors)
        left = max((level for level in LADDER if level <= n), default=LADDER[0])
        right = min((level for level in LADDER if level >= n), default=LADDER[-1])
        level = left if high * (right - left) >> 32 < n - left else right
        fresh, first, rest = stage.levels.get(level, stage.levels[max(stage.levels)])

        if executor.remembers is None:
            values = fresh or [value + self.warmup_delay for value in first]
        else:
            values = (executor.remembers is stage and rest) or first or fresh
        return values[low * len(values) >> 32]

    def observe(self):
        """Nodes, edges, job pointers, supplies, committable and the source's job."""
        rows = [stage for job in self.active for stage in job.stages if stage.unended]
        choices = self.choices()
        source_job = self.source and self.source.job
        return (
            [[stage.remaining, stage.latest, stage in choices] for stage in rows],
            sorted(
                [rows.index(parent), row]
                for row, stage in enumerate(rows)
                for parent in stage.parents()
                if parent.unended
            ),
            [0, *itertools.accumulate(sum(row.job is job for row in rows) for job in self.active)],
            [job.supply for job in self.active],
            self.committable(),
            self.active.index(source_job) if source_job in self.active else len(self.active),
        )


class ClassReference(Reference):
    """What docs/classes.md changes. Each stage ends with its factor for each class."""

    def __init__(self, seed, arrivals, counts, **settings):
        super().__init__(seed, arrivals, sum(counts), **settings)
        self.classes = range(len(counts))
        of_classes = (own for own in self.classes for _ in range(counts[own]))
        for executor, own in zip(self.executors, of_classes, strict=True):
            executor.of_class = own

    def pairs(self):
        return [
            (stage, own)
            for stage in super().choices()
            for own in self.classes
            if stage.factors[own] and self.committable(own)
            if (stage, own) not in self.source.commitments
        ]

    def choices(self):
        return list(dict.fromkeys(stage for stage, _ in self.pairs()))

    def step(self, stage_idx, num_exec, class_idx):
        if stage_idx >= 0:
            stage = self.choices()[stage_idx]
            self.commit(stage, min(num_exec, self.demand(stage)), class_idx)
        else:
            self.commit(RELEASE, self.committable(class_idx), class_idx)
        if self.pairs():
            return 0, False, False
        for own in self.classes:
            self.commit(RELEASE, self.committable(own), own)
        return self.end_round()

    def opens_round(self):
        if self.source is not self.common and super().opens_round():
            return True
        self.source = self.common
        return super().opens_round()
