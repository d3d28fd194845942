import pytest
from made_up_series import daily, shops

import leastwrong as lw


@pytest.fixture(scope="session")
def lone():
    return lw.fit(daily(), "sold")


@pytest.fixture(scope="session")
def chain():
    return lw.fit(shops(), "sold", horizon=14)
