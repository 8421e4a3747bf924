"""`dagpool workload` imports a workload, or shows what one holds."""

import argparse

from dagpool._base.files import check_new, check_not_inputs, check_outputs, creating
from dagpool._base.text import suggestion
from dagpool._cli.arguments import WORKLOAD_HELP, Commands, add_command, show
from dagpool._workloads.file import Workload
from dagpool._workloads.find import files_of_workload, find_workload_file, load_workload
from dagpool._workloads.instances import is_instance, read_instances
from dagpool._workloads.summary import Summary

_MOST_DRAWN = 48


def add_workload(commands: Commands) -> None:
    group = add_command(commands, "workload", None, "import your own jobs, or look at a workload")
    actions = group.parser.add_subparsers(required=True, metavar="ACTION")

    flags = add_command(
        actions, "import", _import, "make a workload from logs, a trace or an instance"
    )
    summary = (
        "Spark event logs and folders of them, Alibaba's batch_task.csv or its .tar.gz, a job "
        "shop, or workflows of WfCommons"
    )
    flags.option("paths PATH...", summary)
    flags.option("-o --output FILE", "a new JSON file", required=True)
    flags.importing()
    flags.instance()
    flags.json()

    flags = add_command(actions, "show", _show, "count what a workload holds, and draw its DAGs")
    flags.option("workload W", WORKLOAD_HELP.replace(" (the default)", ""))
    flags.option("--plot FILE", "draw DAGs: PNG, SVG or PDF")
    summary = "those to draw; default: 12, from the most work to the least"
    flags.option("--template NAME...", summary)
    flags.json()


def _import(given: argparse.Namespace) -> None:
    from dagpool._workloads.importing import import_jobs  # Only an import needs these libraries.

    check_not_inputs([given.output], given.paths)
    check_new(given.output)
    if any(map(is_instance, given.paths)):
        instance = read_instances(given.paths, given.instance)
        with creating(given.output) as partial:
            partial.write_bytes(Workload._of_instance(instance, str(given.paths[0]))._source)
        return show(instance, given.json)
    imported = import_jobs(
        given.paths, given.max_jobs, quiet=False, pools=given.pools, keep_names=given.keep_names
    )
    imported.save(given.output)
    return show(imported, given.json)


def _show(given: argparse.Namespace) -> None:
    check_outputs(None, given.plot)
    check_not_inputs([given.plot], files_of_workload(given.workload))
    if given.template and not (given.plot and len(given.template) <= _MOST_DRAWN):
        raise ValueError(f"--template picks up to {_MOST_DRAWN} templates for --plot")
    workload, file = load_workload(given.workload), find_workload_file(given.workload)
    for name in given.template:
        if name not in workload.template_names:
            hint = suggestion(name, workload.template_names)
            raise ValueError(f"there is no template {name}: {hint}")

    summary = Summary(workload, file._env if file else {})
    show(summary, given.json)
    if given.plot:
        from dagpool._workloads.plot import plot_dags  # matplotlib is slow to import.

        names = given.template or [each["name"] for each in summary.examples()]
        plot_dags(workload, names, given.plot)
