import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's data, which is not part of the project."""
    folder = os.environ.get("LEASTWRONG_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LEASTWRONG_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def ice_cream():
    return Path(__file__).parents[1] / "examples" / "ice_cream.csv"
