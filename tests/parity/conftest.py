"""Runs SHAPE's C++ through small probe programs, for comparison with outside libraries."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SHAPE_BUILD", Path(__file__).parents[2] / "build"))


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def probe():
    """probe(name, request): sends JSON to tests/parity/NAME_probe.cpp and returns its answer."""

    def ask(name, request):
        program = BUILD / "tests" / f"{name}_probe"
        done = subprocess.run(
            [program], input=json.dumps(request), stdout=subprocess.PIPE, text=True, check=True
        )
        return json.loads(done.stdout)

    return ask
