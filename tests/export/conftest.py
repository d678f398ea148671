import os
import shutil

import pytest


@pytest.fixture
def qsopt():
    if not (path := shutil.which("esolver")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("QSopt_ex is not installed (Debian: qsopt-ex)")
    return path
