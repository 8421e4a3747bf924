import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES_WITH_CODE = ("features", "python", "vector-env", "comparing", "networks", "objectives")
PAGES_WITH_CODE += ("signals", "search")
pytestmark = pytest.mark.slow


def run(*arguments):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_custom_heuristic_beats_fair():
    seconds = dict(re.findall(r"(\S+): ([\d.]+) s", run(ROOT / "examples/custom_heuristic.py")))
    assert float(seconds["SmallestJobFirst"]) < float(seconds["fair"])


@pytest.mark.parametrize("name", ["pyg_policy.py", "maskable_ppo.py"])
def test_a_learner_beats_random_without_a_stall(name):
    results = re.findall(
        r"(policy|random): ([\d.]+) s, (\d+) stalls", run(ROOT / "examples" / name)
    )
    (_, policy, stalls), (_, random, _) = results
    assert float(policy) < 0.95 * float(random)
    assert stalls == "0"


def test_weights_and_biases_gets_the_metrics_offline(monkeypatch, tmp_path):
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    assert "Logged 10 iterations" in run(ROOT / "examples/wandb_logging.py")
    [log] = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert b"explained_variance" in log.read_bytes()


def test_optuna_prunes_a_run():
    assert re.search("and [1-3] trials were pruned", run(ROOT / "examples/optuna_pruning.py"))


@pytest.mark.parametrize("page", PAGES_WITH_CODE)
def test_the_manuals_code_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert blocks
    run("-c", "\n".join(blocks))


def test_the_tutorial_prints_what_it_shows():
    output = run("-m", "doctest", "--verbose", ROOT / "docs/tutorial.md")
    assert int(re.search(r"(\d+) passed", output)[1]) > 15
