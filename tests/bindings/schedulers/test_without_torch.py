"""Built-in models need no torch."""

import subprocess
import sys
from pathlib import Path

from dagpool._schedulers.model_files import load_model
from dagpool._schedulers.resolve import PRETRAINED

PROGRAM = """
import sys
from pathlib import Path
from unittest import mock

sys.modules["torch"] = None  # Importing it now fails.

import dagpool
from dagpool import _cli
from dagpool._deploy import folder
from dagpool._schedulers.model_files import load_model, model_to_bytes
from dagpool._schedulers.resolve import PRETRAINED

Path("again.pt").write_bytes(model_to_bytes(load_model(PRETRAINED["pretrained-spark"])))
assert _cli.main(["export", "again.pt", "-o", "exported.safetensors"]) == 0
dagpool.solve("job-shop-3x3")
models = ["pretrained", "pretrained-2", "pretrained-spark", "again.pt", "exported.safetensors"]
dagpool.evaluate(models, episodes=1, job_arrival_cap=2, rules="spark", threads=1)

env, envs = dagpool.Env(features="extended"), dagpool.VectorEnv(2, threads=1)
env.step(dagpool.load_scheduler("pretrained").schedule(env.reset(seed=0)[0])[0])
envs.reset(seed=0)
envs.step(envs.act("pretrained"))

# The jar does not depend on the model, and needs a JDK and a Spark.
folder.write_jar = folder.find_javac = mock.Mock()
folder.Spark.find = lambda _: folder.Spark(Path("jars"), "4.0")
assert _cli.main(["deploy", "pretrained-spark", "-o", "plugin"]) == 0
"""


def test_they_load_play_export_and_deploy():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
    expected = load_model(PRETRAINED["pretrained-spark"]).weights.tolist()
    for path in ("again.pt", "exported.safetensors", "plugin/model.safetensors"):
        assert load_model(Path(path)).weights.tolist() == expected
