"""`make test-gpu`: builds for this machine's GPU, measures, and then tests on it.

It builds into build/gpu for the GPU that nvidia-smi shows, or for CUDAARCHS, with the Python that
runs it. A test that is skipped, or work that falls back to the CPU, fails its step. The steps' time
limits are estimates for 16 cores and an H100, and PATIENCE=3 triples them. RESULTS receives a log,
summary.json and each benchmark's JSON.

For a machine without a network, run `make gpu-kit` on a Debian machine that has one and the test
data, and copy .kit/ along with the checkout. The GPU's machine then needs only a C++20 compiler,
the CUDA toolkit, CMake, and Python with its headers, pip, torch, NumPy, Matplotlib and TensorBoard.
"""

import argparse
import importlib.util
import json
import os
import shutil
import signal
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from runner import Runner, Step, StepError

ROOT = Path(__file__).resolve().parents[2]
KIT = ROOT / ".kit"
BUILD = ROOT / "build/gpu"
SITE = BUILD / "site"  # dagpool and the kit's packages are installed here, and nowhere else
SHARED = Path(
    os.environ.get("DAGPOOL_SHARED") or (KIT if KIT.is_dir() else ROOT.parent) / "shared"
).resolve()
TPCH = SHARED / "data/tpch"

# Without `site`, an editable install of dagpool cannot take the place of this build.
PYTHON = (sys.executable, "-S")
DAGPOOL = (*PYTHON, "-m", "dagpool")
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--upgrade")
GPU_TEST = BUILD / "tests/trainers_gpu_test"

# The tests that each tool watches. racecheck is by far the slowest, and gets the small shapes.
ALL_KERNELS = "*Kernels*cuda*:Cuda*"
SANITIZERS = {
    "memcheck": ALL_KERNELS,
    "initcheck": ALL_KERNELS,
    "synccheck": ALL_KERNELS,
    "racecheck": "*Kernels*cuda_usual:*Kernels*cuda_extended:*Kernels*cuda_flat:CudaAdvantages*",
}


def environment() -> dict[str, str]:
    tools = [SITE / "bin", Path(sys.executable).parent, os.environ["PATH"], "/usr/local/cuda/bin"]
    return {
        "CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0))),
        **os.environ,
        "PATH": os.pathsep.join(map(str, tools)),
        "PYTHONPATH": os.pathsep.join([str(SITE), *sys.path[1:]]),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_ROOT_USER_ACTION": "ignore",
        "SKBUILD_CMAKE_DEFINE": "DAGPOOL_WERROR=OFF",  # a new compiler's warning must not end a run
        "OMP_NUM_THREADS": "1",
        "DAGPOOL_SHARED": str(SHARED),
        "DAGPOOL_TEST_BUILD": str(BUILD / "tests"),
        "DAGPOOL_TEST_GPU": "1",
    }


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise StepError(complaint)


def fresh(path: Path) -> Path:
    """So that nothing of an earlier run can pass for this one's."""
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)
    return path


def check_machine() -> None:
    """Names all that is missing at once, before minutes go into a build."""
    path = environment()["PATH"]
    missing = [tool for tool in ("nvcc", "cmake") if not shutil.which(tool, path=path)]
    packages = ("pip", "torch", "numpy", "matplotlib", "tensorboard")
    missing += [name for name in packages if not importlib.util.find_spec(name)]
    files = (Path(sysconfig.get_path("include"), "Python.h"), TPCH, SHARED / "conformance")
    missing += [str(file) for file in files if not file.exists()]
    require(not missing, f"this machine lacks {', '.join(missing)}")


def gpu_architectures(runner: Runner) -> str:
    if given := os.environ.get("CUDAARCHS"):
        return given
    try:
        lines = runner.command("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    except StepError as error:
        raise StepError(f"found no GPU to build for ({error}); CUDAARCHS can name one") from None
    return ";".join(sorted({f"{line.replace('.', '')}-real" for line in lines.split()}))


def build(runner: Runner) -> None:
    check_machine()
    defines = {
        "CMAKE_CUDA_ARCHITECTURES": gpu_architectures(runner),
        "DAGPOOL_CUDA": "ON",
        "DAGPOOL_TESTS": "ON",
        "CMAKE_REQUIRE_FIND_PACKAGE_benchmark": "ON",
    }
    install = (*PIP_INSTALL, "--no-compile", "--target", fresh(SITE))
    if KIT.is_dir():
        wheels = ("--find-links", KIT / "wheels", "--requirement", ROOT / "tests/gpu/kit.txt")
        runner.command(*install, "--quiet", *wheels)
        defines["FETCHCONTENT_SOURCE_DIR_GOOGLETEST"] = str(KIT / "googletest")
        defines["benchmark_ROOT"] = str(KIT / "benchmark/usr")
    settings = {"build-dir": BUILD, "build.targets": "all;gpu_tests"}
    settings |= {f"cmake.define.{name}": value for name, value in defines.items()}
    options = [f"--config-settings={name}={value}" for name, value in settings.items()]
    runner.command(*install, "--verbose", "--no-build-isolation", *options, ROOT)
    runner.command(*DAGPOOL, "eval", "--scheduler", "fair", "--episodes", 2, "--workload", TPCH)


def benchmark(runner: Runner, name: str, *options: object) -> None:
    saved = fresh(runner.results / f"{name}.json")
    setting = ("--workload", TPCH, "--weights", SHARED / "data/reference/model.pt")
    runner.command(*DAGPOOL, "bench", "--device", "cuda", *setting, *options, "--output", saved)
    for result in json.loads(saved.read_text())["results"]:
        network = result["network"]
        require(network is None or "CUDA" in network, f"{result['work']} fell back to {network}")


def bench_rollout(runner: Runner) -> None:
    benchmark(runner, "bench-rollout", "--work", "simulate", "rollout", "--envs", 4096, 16384)


def bench_train(runner: Runner) -> None:
    benchmark(runner, "bench-train", "--work", "train", "--repeats", 3)
    saved = fresh(runner.results / "bench-flat.json")
    recipe = ("-f", ROOT / "config/gpu.yaml", "--workload", TPCH, "--iterations", 3)
    runner.command(*DAGPOOL, "bench", *recipe, "--output", saved)
    network = json.loads(saved.read_text())["timings"][0]["network"]
    require("CUDA" in network, f"config/gpu.yaml fell back to {network}")


def bench_kernels(runner: Runner) -> None:
    saved = fresh(runner.results / "bench-kernels.json")
    runner.command(BUILD / "bench/cuda_bench", f"--benchmark_out={saved}")
    results = json.loads(saved.read_text())["benchmarks"]
    require(results, "nothing was measured")
    for result in results:
        complaint = result.get("error_message") or result.get("skip_message")
        require(not complaint, f"{result['name']}: {complaint}")


def doctor(runner: Runner) -> None:
    saved = fresh(runner.results / "doctor.json")
    # The report matters most when the command fails, so it goes straight to the file.
    runner.command("sh", "-c", '"$@" > "$0"', saved, *DAGPOOL, "doctor", "--json")
    report = json.loads(saved.read_text())
    require(report["gpus"], f"there is no GPU to use: {report['cuda']['note']}")


def check_all_ran(report: Path) -> None:
    """GoogleTest and pytest both succeed where tests are skipped, and the former with no tests."""
    cases = list(ElementTree.parse(report).iter("testcase"))
    require(cases, "no test ran")
    skipped = [
        case.get("name", "")
        for case in cases
        if case.find("skipped") is not None or case.get("status") == "notrun"
    ]
    require(not skipped, f"these tests were skipped: {', '.join(skipped)}")


def run_gpu_test(runner: Runner, tests: str, tool: str = "") -> None:
    report = fresh(BUILD / f"{tool or 'plain'}.xml")
    launcher = ("compute-sanitizer", "--tool", tool, "--error-exitcode", 1) if tool else ()
    options = ("--gtest_brief=1", f"--gtest_filter={tests}", f"--gtest_output=xml:{report}")
    runner.command(*launcher, GPU_TEST, *options, label=tool and f"{tool}: ")
    check_all_ran(report)


def kernels(runner: Runner) -> None:
    run_gpu_test(runner, "*-*avx*:*portable*:*wide*")  # `make test` covers the CPU's kernels


def conformance(runner: Runner) -> None:
    report = fresh(BUILD / "pytest.xml")
    not_simd = "not (avx or portable or wide)"
    options = ("--quiet", "--tb=short", "-k", not_simd, f"--junit-xml={report}")
    runner.command(*PYTHON, "-m", "pytest", *options, ROOT / "tests/trainers")
    check_all_ran(report)


def run_training(
    runner: Runner,
    recipe: str,
    *settings: str,
    command: tuple[object, ...] = DAGPOOL,
    network: str = "with CUDA kernels",
) -> str:
    folder = f"trainer.artifacts_dir={fresh(BUILD / 'artifacts')}"
    options = ("-f", ROOT / recipe, "--set", "trainer.device=cuda", folder, *settings)
    output = runner.command(*command, "train", *options)
    require(network in output, f"training fell back: it does not say '{network}'")
    return output


SHORT = (f"env.workload={TPCH}", "trainer.num_iterations=3", "trainer.num_validation_episodes=16")
SMALL = (*SHORT, "trainer.num_sequences=16", "trainer.num_rollouts=8")


def train(runner: Runner) -> None:
    run_training(runner, "config/tpch.yaml", *SMALL)
    run_training(runner, "config/gpu.yaml", *SHORT)


def train_module(runner: Runner) -> None:
    mix = "trainer.mix=[{workload: synthetic}]"
    briefly = ("trainer.rollout_duration=200000", "trainer.imitation_iterations=1")
    run_training(runner, "examples/attention.yaml", *SMALL, mix, *briefly, network="(cuda:0)")


def train_ranks(runner: Runner) -> None:
    torchrun = (*PYTHON, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", 2)
    command = (*torchrun, "--no-python", *DAGPOOL)
    count = "from dagpool import _trainer; print(_trainer.find_driver().num_gpus)"
    if runner.command(*PYTHON, "-c", count).strip() == "1":
        alone = 'LOCAL_RANK=0 exec "$@"'  # They share it, and so sum through Gloo.
        command = (*torchrun, "--no-python", "sh", "-c", alone, "sh", *DAGPOOL)
    output = run_training(runner, "config/fast.yaml", *SMALL, command=command)
    require("on each of 2 ranks" in output, "the ranks did not meet")


def learn(runner: Runner) -> None:
    lines = run_training(runner, "config/quickstart.yaml").splitlines()
    passes_fair = any("The best weights" in line and "better than fair" in line for line in lines)
    require(passes_fair, "the policy did not learn to beat fair")


def sanitize(runner: Runner) -> None:
    """The tools run side by side, because much of their time is spent on the host."""
    with ThreadPoolExecutor(len(SANITIZERS)) as threads:
        runs = [
            threads.submit(run_gpu_test, runner, tests, tool) for tool, tests in SANITIZERS.items()
        ]
    errors = [str(run.exception()) for run in runs if run.exception()]
    require(not errors, "; ".join(dict.fromkeys(errors)))


# The limits add up to less than ten minutes, and are meant for 16 cores.
STEPS = (
    Step("build", 180, build, is_essential=True),
    Step("bench-rollout", 30, bench_rollout),
    Step("bench-train", 60, bench_train),
    Step("bench-kernels", 25, bench_kernels),
    Step("doctor", 20, doctor),
    Step("kernels", 30, kernels),
    Step("conformance", 25, conformance),
    Step("train", 35, train),
    Step("module", 30, train_module),
    Step("ranks", 25, train_ranks),
    Step("learn", 25, learn),
    Step("sanitize", 90, sanitize),
)


def main() -> int:
    names = [step.name for step in STEPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", metavar="STEP", nargs="*", help=f"default: {' '.join(names)}")
    parser.add_argument("--results", metavar="DIR", type=Path, default=BUILD / "results")
    parser.add_argument("--patience", type=float, default=1, help="multiplies the time limits")
    arguments = parser.parse_args()
    chosen = arguments.steps or names
    if unknown := [name for name in chosen if name not in names]:
        parser.error(f"there is no step {unknown[0]}: the steps are {', '.join(names)}")
    if "build" not in chosen and not (SITE / "dagpool").is_dir():
        parser.error("nothing has been built yet: add the step build")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # which ends the command under way
    runner = Runner(arguments.results.resolve(), environment())
    steps = [step for step in STEPS if step.name in chosen]
    return 0 if runner.run(steps, arguments.patience) else 1


if __name__ == "__main__":
    sys.exit(main())
