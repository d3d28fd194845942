import pytest
from planted import days, prices

import leastwrong as lw


@pytest.fixture(scope="session")
def model():
    return lw.fit(days(1_500), "kwh")


@pytest.fixture(scope="session")
def priced():
    return lw.fit(prices(1_500)[0], "price")
