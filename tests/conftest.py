import os
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session")
def reference_directory():
    """Published fits of public data, which keep their own licences outside the project."""
    if not (directory := os.environ.get("LMMCHECK_REFERENCE")):
        pytest.skip("LMMCHECK_REFERENCE does not name the directory of reference fits")
    return Path(directory)


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Threads slow small matrices down. SciPy is imported above so that its BLAS is limited too."""
    with threadpool_limits(1):
        yield
