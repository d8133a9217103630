"""One conformance suite for every kind of Model."""

import numpy as np
import pytest

import sensorforge as sf
from sensorforge import contract
from sensorforge.derived import DerivedModel


def nozzle(beta=0.5, velocity=2.0):
    return {"dp": 500 * velocity**2 / beta**4, "taps": np.stack([beta, velocity], axis=1)}


@pytest.fixture(
    scope="module",
    params=[
        "surrogate",
        "realization",
        "function",
        "derived",
        pytest.param("solver", marks=pytest.mark.openfoam),
    ],
)
def model(request, orifice):
    if request.param == "solver":
        return request.getfixturevalue("solver")
    if request.param == "function":
        return sf.FunctionModel(nozzle, {"beta": sf.Input("", (0.3, 0.75), 0.5)})
    if request.param == "derived":
        return DerivedModel(orifice, {}, {}).with_formulas({"peak": "max(abs(velocity_field))"})
    return orifice if request.param == "surrogate" else orifice.realizations(1, seed=4)[0]


# Two distinct rows, so that the solver runs only twice for the whole suite.
BETAS = np.array([0.5, 0.6, 0.6, 0.5, 0.6])


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5 * np.nanmax(abs(expected)))


def test_types_and_shapes_follow_the_specs(model):
    result = model.evaluate({"beta": BETAS}, list(model.outputs))
    assert result.valid.dtype == bool and result.valid.tolist() == [True] * 5
    for name, spec in model.outputs.items():
        assert result[name].shape == (5, *spec.shape)
        assert result[name].dtype == (np.float32 if spec.is_field else np.float64)
        if spec.mask is not None:
            assert np.isfinite(result[name][:, spec.mask]).all()
            assert np.isnan(result[name][:, ~spec.mask]).all()


def test_without_outputs_all_but_the_fields_come_back(model):
    result = model.evaluate()
    assert len(result.valid) == 1 and "dp" in result
    assert not any(model.outputs[name].is_field for name in result)
    assert list(model.evaluate(outputs=["dp"])) == ["dp"]


def test_scalars_broadcast_and_defaults_apply(model):
    spelt_out = model.evaluate({"beta": np.full(3, 0.5), "velocity": [2, 2, 2]})["dp"]
    close(spelt_out, np.repeat(model.evaluate({})["dp"], 3))


def test_a_row_does_not_depend_on_its_batch(model, monkeypatch):
    names = list(model.outputs)
    whole = model.evaluate({"beta": BETAS}, names)
    again = model.evaluate({"beta": BETAS}, names)
    order = np.random.default_rng(0).permutation(5)
    monkeypatch.setattr(type(model), "_chunk_rows", lambda *_: 2)
    shuffled = model.evaluate({"beta": BETAS[order]}, names)
    for name in names:
        np.testing.assert_array_equal(again[name], whole[name])
        close(shuffled[name], whole[name][order])


def test_no_rows_give_empty_outputs(model):
    assert model.evaluate({"beta": []})["dp"].shape == (0,)


def test_the_callers_arrays_are_left_alone(model):
    betas = BETAS.copy()
    first = model.evaluate({"beta": betas}, list(model.outputs))
    kept = {name: values.copy() for name, values in first.items()}
    for values in first.values():
        values[:] = 0
    np.testing.assert_array_equal(betas, BETAS)
    for name, values in model.evaluate({"beta": betas}, list(model.outputs)).items():
        np.testing.assert_array_equal(values, kept[name])


def test_misspelt_names_get_a_suggestion(model):
    with pytest.raises(ValueError, match="Did you mean 'velocity'"):
        model.evaluate({"velocty": 2.0})
    with pytest.raises(ValueError, match="Did you mean 'dp'"):
        model.evaluate({}, ["DP"])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"beta": [0.5, 0.6], "velocity": [1, 2, 3]}, "beta has 2, velocity has 3"),
        ({"beta": [[0.5]]}, r"shape \(n,\)"),
        ({"beta": "0.5"}, "real numbers"),
        ({"beta": 0.5 + 1j}, "real numbers"),
        ({"beta": None}, "real numbers"),
        ({"beta": np.nan}, "not a finite number"),
        ({"velocity": np.inf}, "not a finite number"),
        ({"beta": np.ma.masked_array([0.5, 0.5], [0, 1])}, "not a finite number"),
        (np.ones(3), "dict by name"),
    ],
)
def test_bad_inputs_are_named(model, inputs, message):
    with pytest.raises(ValueError, match=message):
        model.evaluate(inputs)


def test_rows_outside_raise_or_are_masked(model):
    inputs = {"beta": [0.5, 0.8, 0.6]}
    with pytest.raises(sf.EnvelopeError, match=r"beta = 0\.8 is above the limit of 0\.75 in row 1"):
        model.evaluate(inputs)
    masked = model.evaluate(inputs, ["dp"], outside="mask")
    assert masked.valid.tolist() == [True, False, True]
    assert np.isnan(masked["dp"][1])
    close(masked["dp"][[0, 2]], model.evaluate({"beta": [0.5, 0.6]})["dp"])
    assert [bool(reason) for reason in masked.reasons] == [False, True, False]


def test_extrapolation_gives_a_value_that_is_not_valid(model):
    result = model.evaluate({"beta": [0.5, 0.76, np.nan]}, ["dp"], outside="extrapolate")
    assert result.valid.tolist() == [True, False, False]
    assert 0 < result["dp"][1] < result["dp"][0] and np.isnan(result["dp"][2])


def test_realizations_are_frozen_and_seeded(model):
    first, second = ([m.evaluate()["dp"][0] for m in model.realizations(4, seed=1)] for _ in "ab")
    assert first == second
    assert (len(set(first)) > 1) == model.has_dropout


def test_the_interval_holds_the_value_and_the_card_is_plain(model):
    import json

    low, high = model.interval({"beta": BETAS}, ["dp"])["dp"]
    value = model.evaluate({"beta": BETAS})["dp"]
    assert (low <= value * (1 + 1e-6)).all() and (value <= high * (1 + 1e-6)).all()
    assert json.loads(json.dumps(model.card))["envelope"]["beta"] == [0.3, 0.75]


def test_a_result_too_large_for_memory_is_refused_at_once(orifice):
    rows = int(contract.MAX_RESULT_BYTES / (128 * 64 * 2 * 4)) + 1
    with pytest.raises(ValueError, match="fewer rows"):
        orifice.evaluate({"beta": np.full(rows, 0.5)}, ["velocity_field"])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: {"y": np.sqrt(x - 2.5)}, "2 of 3 rows.*NaN.*x = 1"),
        (lambda x: {"y": x[:-1]}, "one entry per row"),
        (lambda x: {"y": x.sum()}, "one entry per row"),
        (lambda x: {"y": x.mean()}, "one entry per row"),
        (lambda x: {"y": x + 0j}, "not as reals"),
        (lambda x: x, "must return a dict"),
        (lambda x: {"y": float(x)}, "raised TypeError"),
    ],
)
def test_a_function_that_breaks_the_contract_is_named(function, message):
    with pytest.raises(sf.ModelError, match=message):
        sf.FunctionModel(function).evaluate({"x": [1.0, 2.0, 3.0]})


def test_a_function_may_return_a_constant_and_alter_its_arguments():
    def careless(x):
        x *= 2
        return {"y": x, "c": 7.0}

    x = np.array([1.0, 2.0])
    result = sf.FunctionModel(careless).evaluate({"x": x})
    assert (x.tolist(), result["y"].tolist(), result["c"].tolist()) == ([1, 2], [2, 4], [7, 7])


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu():
    inputs, gpu = {"beta": np.linspace(0.3, 0.75, 300)}, sf.load("orifice")
    assert gpu.device == "cuda"
    expected = sf.load("orifice", "cpu").evaluate(inputs, gpu.outputs)
    for name, values in gpu.evaluate(inputs, gpu.outputs).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-4 * np.nanmax(abs(values)))
