"""A command that makes a new file replaces neither its input nor another command's result."""

import pkgutil
from pathlib import Path

import pytest

from dagpool._base.files import creating
from support.spark_logs import log


@pytest.mark.parametrize(
    ("path", "output"), [("log", "log"), ("log", "link"), ("log", "hard"), (".", "log")]
)
def test_an_import_does_not_write_over_its_input(dagpool_command, path, output):
    Path("log").write_bytes(log())
    Path("link").symlink_to("log")
    Path("hard").hardlink_to("log")
    assert f"{output} exists" in dagpool_command.error("workload", "import", path, "-o", output)
    assert Path("log").read_bytes() == log()


def test_a_plot_does_not_replace_its_workload(dagpool_command):
    Path("log").write_bytes(log())
    dagpool_command.ok("workload", "import", "log", "-o", "w.svg")
    assert "is an input" in dagpool_command.error("workload", "show", "w.svg", "--plot", "w.svg")


BENCH = "bench --work simulate --envs 1 --threads 1 --repeats 1 --seconds 0"


@pytest.mark.parametrize(
    ("work", "command"),
    [
        ("dagpool._workloads.importing.import_jobs", "workload import log"),
        ("dagpool._cli.bench.run_benchmark", BENCH),
        ("dagpool._cli.export.find_scheduler", "export pretrained"),
    ],
    ids=["import", "bench", "export"],
)
def test_the_second_to_finish_is_refused(dagpool_command, monkeypatch, work, command):
    real, output = pkgutil.resolve_name(work), Path("out.safetensors")

    def overtaken(*arguments, **options):
        output.write_text("first")
        return real(*arguments, **options)

    Path("log").write_bytes(log())
    monkeypatch.setattr(work, overtaken)
    assert f"{output} exists by now" in dagpool_command.error(*command.split(), "-o", output)
    assert output.read_text() == "first"
    assert not list(Path().glob(".*.partial"))


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_one_of_two_writers_creates_a_file(monkeypatch, has_hard_links):
    def refuse(*_):
        raise PermissionError

    def race():
        with creating(Path("out")) as slow, creating(Path("out")) as quick:
            slow.write_text("slow")
            quick.write_text("quick")

    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with pytest.raises(ValueError, match="out exists by now"):
        race()
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out": "quick"}
