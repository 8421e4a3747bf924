import contextlib
import io
import json
import os
from pathlib import Path

import pytest

from dagpool import _cli

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("DAGPOOL_SHARED") or ROOT.parent / "shared").resolve()

# Tests run side by side, where torch's idle threads would spin on the cores of the others.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def shared():
    """The folder of traces, published weights and recorded episodes."""
    if not SHARED.exists() and "DAGPOOL_SHARED" not in os.environ:
        pytest.skip(f"there is no conformance data at {SHARED}")
    assert (SHARED / "conformance").is_dir(), f"{SHARED} lacks the conformance data"
    return SHARED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Fails a test that is skipped although the conformance data that it uses is there."""
    report = yield
    if report.skipped and "shared" in item.fixturenames and SHARED.exists():
        report.outcome = "failed"
        report.longrepr = f"a conformance test did not run: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test writes into the checkout or the user's cache, or downloads from anywhere."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DAGPOOL_TPCH_URL", "unset://")
    monkeypatch.setenv("DAGPOOL_INSTANCES_URL", "unset://")
    monkeypatch.setenv("DAGPOOL_SIGNALS_URL", "unset://")


class Command:
    """Runs `dagpool` in this process."""

    def run(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                status = _cli.main([str(argument) for argument in arguments])
            except SystemExit as error:
                status = error.code
        return status, out.getvalue(), err.getvalue()

    def ok(self, *arguments):
        status, out, err = self.run(*arguments)
        assert status == 0, err
        return out

    def json(self, *arguments):
        return json.loads(self.ok(*arguments, "--json"))

    def error(self, *arguments):
        status, _, err = self.run(*arguments)
        assert status in (1, 2)
        return err


@pytest.fixture
def dagpool_command():
    return Command()
