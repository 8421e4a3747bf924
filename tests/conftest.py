import contextlib
import io
import json
import os
from pathlib import Path

import pytest

from dagpool import _cli

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of traces, published weights and recorded episodes."""
    folder = Path(os.environ.get("DAGPOOL_SHARED") or ROOT.parent / "shared").resolve()
    if not (folder / "conformance").is_dir():
        pytest.skip(f"the conformance data is not in {folder}")
    return folder


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test writes into the checkout or the user's cache, or downloads from anywhere."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DAGPOOL_TPCH_URL", "unset://")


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
