"""The commands that write a scheduler for use elsewhere: `deploy` for Spark, `export` for C++."""

import argparse

from dagpool._base.files import check_new, creating
from dagpool._base.parsers import parse_max_wait, parse_time
from dagpool._cli.arguments import Commands, add_command
from dagpool._schedulers.model import Model
from dagpool._schedulers.model_files import EXPORT_SUFFIX, model_to_safetensors
from dagpool._schedulers.resolve import find_scheduler
from dagpool._settings import defaults
from dagpool._settings.arguments import parse_max_jobs
from dagpool._settings.config import load_settings

_SET_HELP = "name the activations of a model that does not record them"


def add_deploy(commands: Commands) -> None:
    summary = "write a plug-in that runs a scheduler in Spark"
    flags = add_command(commands, "deploy", _deploy, summary)
    summary = "a rule such as least-left, pretrained-spark, or a model of a built-in network"
    flags.option("scheduler SCHEDULER", summary)
    flags.option("-o --output DIR", "a new folder", required=True)
    summary = "Spark event logs and folders of them, from which recurring queries are known"
    flags.option("--history LOG...", summary)
    summary = "read the latest N queries of those"
    flags.option("--max-jobs N", summary, parse_max_jobs, default=defaults.IMPORTED_JOBS)
    summary = "a query this old is owed an even share of the slots; or never"
    default = f"{defaults.MAX_WAIT_MS // 1000}s"
    flags.option("--max-wait TIME", summary, parse_max_wait, default=default)
    flags.share_window()
    flags.switch("--cluster-mode", "for drivers that start with --deploy-mode cluster")
    flags.switch("--shadow", "decide and count, but leave Spark's order alone")
    summary = "the Spark to compile against; default: SPARK_HOME, or the installed PySpark"
    flags.option("--spark-home DIR", summary)
    flags.option("--set agent.KEY=VALUE...", _SET_HELP)


def _deploy(given: argparse.Namespace) -> None:
    from dagpool._deploy.folder import deploy  # This imports the readers of logs.

    for override in given.set:
        if not override.strip().lower().startswith("agent."):
            raise ValueError(f"--set {override}: only the agent's settings apply to a plug-in")
    instructions = deploy(
        given.scheduler,
        load_settings(overrides=given.set).agent,
        given.output,
        logs=given.history,
        max_jobs=given.max_jobs,
        max_wait_ms=given.max_wait,
        share_window_ms=parse_time(given.share_window, "--share-window"),
        cluster_mode=given.cluster_mode,
        shadow=given.shadow,
        spark_home=given.spark_home,
    )
    print(instructions)


def add_export(commands: Commands) -> None:
    flags = add_command(commands, "export", _export, "write a model as safetensors, for C++")
    flags.option("model MODEL", "a model file, a run's folder, or pretrained")
    flags.option("-o --output FILE", "a new .safetensors file", required=True)
    flags.option("--set agent.KEY=VALUE...", _SET_HELP)


def _export(given: argparse.Namespace) -> None:
    if given.output.suffix.lower() != EXPORT_SUFFIX:
        raise ValueError(f"{given.output}: the name must end in {EXPORT_SUFFIX}")
    check_new(given.output)
    model = find_scheduler(given.model, load_settings(overrides=given.set).agent).model
    if model is None:
        raise ValueError(f"{given.model} is a heuristic, which C++ has by that name")
    if model.why_cpp_cannot_run or not isinstance(model, Model):
        raise ValueError(f"C++ could not run {given.model}: {model.why_cpp_cannot_run}")
    with creating(given.output) as partial:
        partial.write_bytes(model_to_safetensors(model))
