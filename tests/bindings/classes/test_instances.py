"""The readers of job shops and workflows."""

import json
import random
import re
from pathlib import Path

import pytest

import dagpool
from support.schedules import (
    chains,
    check_schedule,
    flexible_text,
    standard_text,
    taillard,
    taillard_text,
)

SHOP = taillard(4, 3, 11, 12)
FROM_ONE = [[{at + 1: time for at, time in own.items()} for own in job] for job in SHOP]
LAYOUTS = {
    "standard.txt": (standard_text(SHOP, 3), SHOP),
    "from-one.txt": (standard_text(FROM_ONE, 3), FROM_ONE),
    "taillard.txt": (taillard_text(SHOP, 3), FROM_ONE),
    "flexible.fjs": (flexible_text(FROM_ONE, 3), FROM_ONE),
    "flexible.txt": (flexible_text(FROM_ONE, 3), FROM_ONE),
}
SAVINGS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide": lambda text: text.encode("utf-16"),
    "cells": lambda text: re.sub(r"(?<=\d)\s(?=\d.*\n)(?<!\n)", ";", text).encode(),
    "spaced": lambda text: (
        "My shop\n# by hand\n\n" + text.upper().replace("\n", " \n\n\t")
    ).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_instance_however_it_was_saved(dagpool_command, name, saving):
    text, shop = LAYOUTS[name]
    Path(name).write_bytes(SAVINGS[saving](text))
    assert "4 job(s) with 12 task(s)" in dagpool_command.ok(
        "workload", "import", name, "-o", "w.json"
    )
    direct, imported = (dagpool.solve(own, "mwkr") for own in (name, "w.json"))
    check_schedule(chains(shop), direct)
    assert imported["tasks"] == direct["tasks"]


def test_column_headings_are_ignored():
    Path("a.csv").write_text("jobs,machines\n1,2\nmachine,time,machine,time\n0,3,1,4\n")
    assert dagpool.solve("a.csv")["makespan"] == 7


@pytest.mark.parametrize("mark", ["", "# "])
def test_one_of_several_instances_has_to_be_picked(dagpool_command, mark):
    other = taillard(2, 2, 5, 6)
    Path("both.txt").write_text(
        f"instance a\n{standard_text(SHOP, 3)}{mark}instance b\n{standard_text(other, 2)}"
    )
    assert "line 8: another instance begins here" in dagpool_command.error("solve", "both.txt")
    check_schedule(chains(other), dagpool.solve("both.txt", "spt", instance=2))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "2 2\n0 1 1 2\n1 x 0 3\n", "line 3: .*duration"),
        ("a.txt", "2 2\n0 1 1 2\n1 -4 0 3\n", "line 3: .*duration"),
        ("a.txt", "2 2\n0 1 1 2.5\n1 4 0 3\n", "line 2: .*duration"),
        ("a.txt", "3 2\n0 1 1 2\n\n1 4 0\n0 1 1 1\n", "line 4: "),
        ("a.txt", "2 2\n0 1 1 2\n1 4 7 3\n", "line 3: there is no machine 7"),
        ("a.txt", "3 2\n0 1 1 2\n1 4 0 3\n", "line 3: the instance ends here"),
        ("a.txt", "1 2\n0 1 1 2\n1 4 0 3\n", "line 3: this is more than the 1 job"),
        ("a.csv", "2,2\n#N/A,1,1,2\n1,4,0,3\n", "line 2: .*machine"),
        ("a.csv", "2,2\nj1,0,1,1,2\nj2,1,4,0,3\n", "line 2: 'j1' is no number"),
        ("a.txt", "2 9999\n0 1\n", "line 1: .*machines"),
        ("a.fjs", "1 2\n2 1 1 5 2 1 3\n", "line 2: "),
        ("a.fjs", "1 2\n1 2 1 5 1 3\n", "line 2: operation 1 names a machine twice"),
        ("a.fjs", "", "line 1: "),
    ],
)
def test_a_malformed_instance_is_refused_by_its_line(dagpool_command, name, text, message):
    Path(name).write_text(text)
    assert re.search(
        f"{name}: {message}", dagpool_command.error("workload", "import", name, "-o", "w.json")
    )
    assert not Path("w.json").exists()


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_damaged_instance_is_read_or_refused_by_name(name):
    rng, refused = random.Random(0), 0
    for _ in range(100):
        parts = re.split(r"(\s)", LAYOUTS[name][0])
        parts[rng.randrange(len(parts))] = rng.choice(
            ["", "0", "-1", "9" * 30, "nan", "\n", "²", "1e3"]
        )
        Path(name).write_text("".join(parts))
        try:
            dagpool.solve(name, "spt")
        except ValueError as error:
            refused += name in str(error)
            assert name in str(error)  # noqa: PT017
    assert refused > 30


def workflow(schema):
    """Two tasks follow a first, and a last joins them. The third ran on a machine of half speed."""
    edges, seconds = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}, [1.5, 2, 8, 0.25]
    hosts = ["fast", "fast", "slow", "fast"]
    runs = list(zip(edges, seconds, hosts, strict=True))
    machines = [("fast", 2, 3000), ("slow", 1, 1500)]
    if schema == "1.4":
        return {
            "tasks": [
                {"name": key, "parents": edges[key], "runtimeInSeconds": time, "machine": host}
                for key, time, host in runs
            ],
            "machines": [
                {"nodeName": name, "cpu": {"count": n, "speed": hz}} for name, n, hz in machines
            ],
        }
    return {
        "specification": {
            "tasks": [{"name": "same", "id": key, "parents": own} for key, own in edges.items()]
        },
        "execution": {
            "tasks": [
                {"id": key, "runtimeInSeconds": time, "machines": [host]}
                for key, time, host in runs
            ],
            "machines": [
                {"nodeName": name, "cpu": {"coreCount": n, "speedInMHz": hz}}
                for name, n, hz in machines
            ],
        },
    }


def saved_workflow(own):
    Path("flow.json").write_text(json.dumps({"name": "flow", "workflow": own}, indent=1))
    return "flow.json"


@pytest.mark.parametrize("schema", ["1.4", "1.5"])
def test_a_workflow_runs_on_its_own_machines(schema):
    schedule = dagpool.solve(saved_workflow(workflow(schema)), "mwkr")
    stages = zip([[], [0], [0], [1, 2]], [1500, 2000, 4000, 250], strict=True)
    check_schedule([[(up, 1, {"m0": time, "m1": 2 * time}) for up, time in stages]], schedule)
    assert (schedule["makespan"], schedule["executor_classes"]) == (5750, ["m0", "m0", "m1"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parents": ["z"]}, "it has an edge to z"),
        ({"parents": ["b"]}, "it depends on itself"),
        ({"runtimeInSeconds": -1}, "it needs a runtimeInSeconds"),
    ],
)
def test_a_malformed_workflow_is_refused_by_its_line(change, message):
    (own := workflow("1.4"))["tasks"][1] |= change
    lines = Path(saved_workflow(own)).read_text().splitlines()
    line = lines.index('    "name": "b",') + 1
    with pytest.raises(ValueError, match=f"flow.json: line {line}: task b: {message}"):
        dagpool.import_workload("flow.json")


@pytest.mark.parametrize(
    ("name", "makespan"),
    [("job-shop-8x5", 558), ("flexible-shop-8x5", 105), ("workflow-30x3", 10336)],
)
def test_a_seeds_generated_instance_never_changes(name, makespan):
    assert dagpool.solve(name, "mwkr", seed=3)["makespan"] == makespan
