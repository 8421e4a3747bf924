"""The rules of docs/spark.md, word for word and with no care for speed.

It plays the content of a workload file, and makes a whole offer after every task.
"""

import heapq
import itertools

from host.reference import draw

ORDERS = {-2: "fifo", -3: "fair", -4: "fair-pools", -5: "least-served", -6: "least-left"}
TASK_END, SLOTS, ARRIVAL, TIMER = range(4)  # Of the events of one time, these come in this order.


def level_estimate(tasks, level, waves):
    """As docs/workloads.md states it."""
    first, rest = waves["first"], waves["rest"]
    if len(first + rest) == tasks:
        return sum(first + rest) / tasks
    early = min(level, tasks)
    return (early * sum(first) / len(first) + (tasks - early) * sum(rest) / len(rest)) / tasks


class Stage:
    def __init__(self, query, index, spec, replays):
        self.query, self.index, self.spec = query, index, spec
        self.above = spec.get("parents", []) + spec.get("waits_for", [])
        self.recorded = spec.get("recorded_ms") if replays else None
        # A task that takes several slots counts as so many, which start and end together.
        self.width = spec.get("slots_per_task", 1)
        self.gang = self.width * (spec["tasks"] if spec.get("barrier") else 1)
        self.num_tasks = self.remaining = self.width * len(self.recorded or range(spec["tasks"]))
        self.is_held = False
        self.running, self.id, self.submitted = 0, None, False
        means = [level_estimate(spec["tasks"], *each) for each in spec["duration_ms"].items()]
        self.estimate = max(int(sum(means) / len(means)), 1)

    @property
    def ended(self):
        return self.remaining == self.running == 0


class Query:
    def __init__(self, number, place, arrival, template, replays):
        self.number, self.place, self.arrival, self.template = number, place, arrival, template
        self.stages = [Stage(self, *each, replays) for each in enumerate(template["stages"])]
        self.pool = template.get("pool", "default")
        self.completion, self.served, self.driver, self.waiting = None, 0, 0, 0

    @property
    def running(self):
        return sum(stage.running for stage in self.stages)


class SparkReference:
    def __init__(self, content, seed, replays, max_wait=None):
        self.max_wait = max_wait
        self.content, self.seed, self.replays = content, seed, replays
        self.now, self.events, self.serial, self.next_id = 0, [], itertools.count(), 0
        self.queries, self.picks, self.promised, self.order = [], {}, 0, "fair"
        self.slots = self.size = content["env"]["num_executors"]
        self.pools = {pool["name"]: pool for pool in content.get("pools", [])}
        if replays and "slots" in content:
            self.slots = 0
            for time, slots in content["slots"]:
                self.push(time, SLOTS, slots)
        for place, (time, _, *more) in enumerate(content["arrivals"]):
            if not (replays and more):
                self.push(time, ARRIVAL, place)
        self.run()

    def push(self, time, kind, subject):
        rank = subject if kind == ARRIVAL else next(self.serial)
        heapq.heappush(self.events, (time, kind, rank, subject))

    def active(self):
        return [query for query in self.queries if query.completion is None]

    def waiting(self):
        stages = (stage for query in self.active() for stage in query.stages)
        return [stage for stage in stages if stage.submitted and stage.remaining]

    def choices(self):
        return [stage for stage in self.waiting() if stage not in self.picks]

    def committable(self):
        return self.size - self.promised

    def step(self, stage_idx, num_exec):
        """Returns whether the episode is over."""
        if stage_idx >= 0:
            stage = self.choices()[stage_idx]
            self.picks[stage] = min(num_exec, stage.running + stage.remaining)
            self.promised += self.picks[stage]
            if len(self.picks) < 3 and self.committable() and self.choices():
                return False
        self.order = ORDERS.get(stage_idx, "fair")
        return not self.offer() and self.run()

    def run(self):
        """Goes on until a round opens, or returns True at the end."""
        while self.active() or any(event[1] == ARRIVAL for event in self.events):
            self.pass_time(self.events[0][0])
            if self.events[0][1] == TASK_END:
                self.end_task(stage := heapq.heappop(self.events)[3])
                if stage.running % stage.width:
                    continue
            elif self.driver_events():
                self.open_round()
                return False
            if self.offer():
                return False
        return True

    def open_round(self):
        self.picks, self.promised = {}, 0

    def pass_time(self, time):
        elapsed, self.now = time - self.now, time
        for query in self.active():
            query.served += query.running * elapsed
            live = [stage for stage in query.stages if stage.submitted and not stage.ended]
            if not live and any(stage.is_held for stage in query.stages):
                query.waiting += elapsed
            elif not live:
                query.driver += elapsed
            elif any(stage.remaining for stage in live):
                query.waiting += elapsed * (1 - query.running / max(self.slots, query.running, 1))

    def driver_events(self):
        """Returns whether a stage was submitted."""
        submitted = False
        while self.events and self.events[0][0] == self.now:
            _, kind, _, subject = heapq.heappop(self.events)
            if kind == SLOTS:
                self.slots = subject
            elif kind == ARRIVAL:
                template = self.content["templates"][self.content["arrivals"][subject][1]]
                query = Query(len(self.queries), subject, self.now, template, self.replays)
                self.queries.append(query)
                self.start_timers(stage for stage in query.stages if not stage.above)
            elif isinstance(subject, Query):
                self.end_query(subject)
            else:
                self.submit(subject)
                submitted = True
        return submitted

    def start_timers(self, stages):
        for stage in stages:
            awaited = (
                query.stages[index]
                for dag, index in stage.spec.get("awaits", []) * self.replays
                for query in self.active()
                if query.template is self.content["templates"][dag]
            )
            stage.is_held = next((other for other in awaited if not other.ended), False)
            if not stage.is_held:
                self.push(self.now + stage.spec.get("delay_ms", 0), TIMER, stage)

    def submit(self, stage):
        stage.submitted = True
        for other in stage.query.stages if stage.id is None else ():
            if other.spec.get("spark_job") == stage.spec.get("spark_job"):
                other.id, self.next_id = self.next_id, self.next_id + 1

    def end_task(self, stage):
        stage.running -= 1
        if stage.ended:
            everyones = (each for query in self.active() for each in query.stages)
            self.start_timers([each for each in everyones if each.is_held is stage])
        stages, tail = stage.query.stages, stage.query.template.get("tail_ms")
        if not all(each.ended for each in stages):
            self.start_timers(
                child
                for child in stages
                if stage.index in child.above and all(stages[at].ended for at in child.above)
            )
        elif tail:
            self.push(self.now + tail, TIMER, stage.query)
        else:
            self.end_query(stage.query)

    def end_query(self, query):
        query.completion = self.now
        for place, (_, _, *more) in enumerate(self.content["arrivals"]):
            if self.replays and more and more[0]["follows"] == query.place:
                self.push(self.now + more[0]["gap_ms"], ARRIVAL, place)

    def offer(self):
        """Returns whether a round opens."""
        drained = False
        for stage in sorted(self.waiting(), key=self.rank):
            while (gang := min(stage.gang, stage.remaining)) and self.free_slots() >= gang:
                for slot in range(gang):
                    stage.running += 1
                    if slot % stage.width == 0:
                        duration = self.duration(stage)
                    self.push(self.now + duration, TASK_END, stage)
                    stage.remaining -= 1
                drained |= not stage.remaining
        if drained and len(self.waiting()) > 1:
            self.open_round()
            return True
        return False

    def free_slots(self):
        return self.slots - sum(query.running for query in self.active())

    def rank(self, stage):
        query = stage.query
        if self.max_wait is not None and self.now - query.arrival >= self.max_wait:
            share = self.slots / len({other.query for other in self.waiting()})
            if query.running < share:
                return -1, query.running, query.number, stage.id
        if stage.running < self.picks.get(stage, 0):
            return 0, list(self.picks).index(stage)
        if self.order == "fifo":
            return 1, stage.id
        if self.order == "fair":
            return 1, stage.running, str(stage.id)
        if self.order == "least-served":
            return 1, query.served, query.number, stage.id
        if self.order == "least-left":
            left = sum(each.remaining * each.estimate for each in query.stages)
            return 1, left, query.number, stage.id
        if not any("pool" in template for template in self.content["templates"]):
            return 1, query.running, str(query.number), stage.id
        pool = {"weight": 1, "min_share": 0, "mode": "fifo", **self.pools.get(query.pool, {})}
        running = sum(other.running for other in self.active() if other.pool == query.pool)
        is_needy = running < pool["min_share"]
        share = running / pool["min_share" if is_needy else "weight"]
        inside = (stage.running, str(stage.id)) if pool["mode"] == "fair" else stage.id
        return 1, not is_needy, share, query.pool, inside

    def duration(self, stage):
        launched = stage.num_tasks - stage.remaining
        if stage.recorded:
            return stage.recorded[launched // stage.width]
        levels = stage.spec["duration_ms"]
        level = min((each for each in levels if each >= stage.query.running), default=max(levels))
        values = levels[level]["first" if stage.running == launched + 1 else "rest"]
        bits = draw(draw(draw(self.seed, stage.query.number), stage.index), launched)
        return values[bits % 2**32 * len(values) >> 32]
