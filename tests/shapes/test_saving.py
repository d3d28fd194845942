"""A shaped model, saved and updated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from planted import bowl, days, gappy, prices, rms, truth

import leastwrong as lw


def test_a_saved_shape_gives_the_same_bits(tmp_path):
    table = gappy(days(600))
    model, new = lw.fit(table, "kwh"), gappy(days(200, seed=1)).replace("west", "moon")
    model.save(tmp_path / "model.json")
    for other in (lw.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert other.forecast(new).equals(model.forecast(new))
        assert other.why(new).equals(model.why(new))
        assert (other.to_dict(), other.summary()) == (model.to_dict(), model.summary())
        assert other.update(new).forecast(new).equals(model.update(new).forecast(new))


def test_an_update_keeps_the_shape_and_learns_the_rows():
    first, more, new = days(300), days(6_000, seed=1), days(2_000, seed=2)
    is_new = (more.shop == "east") & (more.index < 1_200)
    more = more.assign(shop=more.shop.mask(is_new, "moon"), kwh=more.kwh + 20 * is_new)
    before = lw.fit(first, "kwh")
    after = before.update(more[:3_000]).update(more[3_000:])
    assert (after.shape, after.rows) == ("shaped", 6_300)
    assert rms(after.predict(new) - truth(new)) < 0.6 * rms(before.predict(new) - truth(new))
    moved = after.predict(new.assign(shop="moon")) - after.predict(new.assign(shop="east"))
    assert moved.mean() == pytest.approx(20, abs=0.6)
    assert after.rmse == pytest.approx(after.score(pd.concat([first, more])).rmse, rel=0.02)
    np.testing.assert_allclose(before.update(more).predict(new), after.predict(new), rtol=1e-5)
    with pytest.raises(lw.LeastwrongError, match="already in the model"):
        after.update(first)


def test_an_update_on_a_log_scale_follows_a_change(priced):
    more, mean = prices(15_000, seed=3)
    after = priced.update(more.assign(price=3 * more.price))
    assert np.median(after.predict(more) / mean) == pytest.approx(2.8, abs=0.15)


def test_an_update_lifts_a_bound_that_no_longer_holds(ice_cream):
    model = lw.fit(ice_cream, "cones")
    assert model.update({"temp": [20.0], "cones": [110]}).predict({"temp": 0.0}) == 0
    assert model.update({"temp": [1.0], "cones": [-30]}).predict({"temp": 0.0}) < -30


def test_an_update_learns_a_first_blank():
    old, more = bowl(1_000, 0), bowl(300, 1)
    model = lw.fit(old, "y").update(more.assign(x=np.nan, y=more.z + 10))
    assert model.score(old).rmse < 0.32
    assert model.predict({"x": None, "z": 0}) == pytest.approx(10, abs=0.1)


def test_an_update_that_the_scale_cannot_give_is_refused(priced):
    with pytest.raises(lw.LeastwrongError, match="negative 'price'"):
        priced.update(prices(30, seed=1)[0].assign(price=-5.0))
