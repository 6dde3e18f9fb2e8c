"""`odeint` against closed forms, finite differences and SciPy."""

import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from bench.binding import Model, Role, SmallnnError, Tensors

ORDERS = {"euler": 1, "midpoint": 2, "rk4": 4, "dopri5": 5, "tsit5": 5, "stiff": 4}


@pytest.fixture
def load_entry(build, compiled):
    """Gives a new Model that has only one entry, with some parameters set."""

    def model(body, entry, threads=1, **parameters):
        path = compiled(f"snn.model @ode {{\n{body}\n}}", f"--entries=initialize,{entry}")
        model = Model(build, path, seed=0, threads=threads, blocks=threads)
        model.set_parameters({name: np.array(x, float) for name, x in parameters.items()})
        return model

    return model


def solve(model, start, output="path", **hyperparameters):
    for name, value in hyperparameters.items():
        model.set_hyperparameter(name, value)
    model.predict(Tensors({"start": start}))
    return np.moveaxis(model.get(Role.OUTPUT, output), 0, 1)


def riccati(solvers, dtype="f64"):
    """y' = y^2 cos(t), by each of some named settings."""
    text = f"""%start = input "start" : {dtype}[rows, 1]
    %times = buffer "times" : f64[4]
    %h = hyperparameter "h", value = 1"""
    for name, settings in solvers.items():
        text += f"""
        %{name} = odeint %t in %times, %y = %start, {settings} {{
          %wave = cos %t
          %square = square %y
          %slope = mul %square, %wave
          yield %slope
        }}
        %{name}_by_row = transpose %{name}, axes = [1, 0, 2]
        output "{name}" %{name}_by_row"""
    return text


def riccati_solution(start, times):
    return 1 / (1 / start - (np.sin(times) - np.sin(times[0]))[:, None, None])


FIXED = riccati({x: f"method = {x}, per_row = true, step_size = %h" for x in ORDERS})


@pytest.mark.parametrize("times", [[0, 1, 2, 4], [4, 3, 2, 0]], ids=["forwards", "backwards"])
def test_each_method_converges_at_its_order(load_entry, times):
    model, start = load_entry(FIXED, "predict", times=times), np.array([[-0.4], [0.3]])
    exact = riccati_solution(start, times)
    for method, order in ORDERS.items():
        coarse, fine = (abs(solve(model, start, method, h=h) - exact).max() for h in (2**-5, 2**-6))
        # Tsit5's leading error term is small by design, so the next one still shows.
        assert order - 0.25 < np.log2(coarse / fine) < order + 0.75, method


def test_dense_output_converges_at_its_order(load_entry):
    model, start = load_entry(FIXED, "predict"), np.array([[0.7]])

    def error_within_one_step(method, h):
        times = h * np.array([0, 0.3, 0.8, 1])
        model.set_parameters({"times": times})
        return abs(solve(model, start, method, h=2 * h) - riccati_solution(start, times)).max()

    for method, order in {"rk4": 1, "dopri5": 4, "tsit5": 4, "stiff": 3}.items():
        coarse, fine = (error_within_one_step(method, h) for h in (2**-6, 2**-7))
        assert np.log2(coarse / fine) == pytest.approx(order + 1, abs=0.25), method


TOLERANT = "rtol = %h, atol = %h"
ADAPTIVE = riccati(
    {
        "shared": f"method = dopri5, {TOLERANT}",
        "tsit5": f"method = tsit5, per_row = true, {TOLERANT}",
        "stiff": f"method = stiff, per_row = true, {TOLERANT}",
    },
    "f32",
)


@pytest.mark.parametrize("rows", [3, 150])
@pytest.mark.parametrize("times", [[0, 0.01, 3, 20], [5, 4, 3.9, -2]], ids=["long", "backwards"])
def test_adaptive_steps_follow_the_tolerance(load_entry, rows, times):
    model = load_entry(ADAPTIVE, "predict", threads=2, times=times)
    start = np.linspace(-0.3, 0.3, rows, dtype=np.float32)[:, None]
    with np.errstate(divide="ignore"):
        exact = riccati_solution(start.astype(float), times)
    for name in ("shared", "tsit5", "stiff"):
        loose, tight = (abs(solve(model, start, name, h=h) - exact).max() for h in (1e-4, 1e-7))
        assert tight < 3e-5 < loose < 3e-2, name


def test_a_row_with_its_own_steps_ignores_the_others(load_entry):
    model = load_entry(ADAPTIVE, "predict", times=[0, 1, 2, 9])
    for name, is_alone in {"shared": False, "tsit5": True, "stiff": True}.items():
        first, second = (solve(model, np.float32([[0.1], [x]]), name, h=1e-4) for x in (0.1, 0.9))
        assert (first[:, 0] == second[:, 0]).all() == is_alone, name


def species(slopes):
    """A stiff system, from sums of products such as `-2 y0 y1`."""
    lines = [f"%y{i} = slice %y, axis = 1, start = {i}, end = {i + 1}" for i in range(len(slopes))]
    for i, terms in enumerate(slopes):
        lines.append(f"%s{i}_0 = mul %y0, 0")
        for j, term in enumerate(terms.split(", ")):
            product, *factors = term.split()
            for k, factor in enumerate(factors):
                lines.append(f"%p{i}_{j}_{k} = mul %{factor}, {product}")
                product = f"%p{i}_{j}_{k}"
            lines.append(f"%s{i}_{j + 1} = add %s{i}_{j}, {product}")
        lines.append(f"%d{i} = mul %s{i}_{j + 1}, 1")
    body = "\n".join(lines)
    return f"""%start = input "start" : f64[rows, {len(slopes)}]
    %times = buffer "times" : f64[5]
    %solution = odeint %t in %times, %y = %start, method = stiff, per_row = true, rtol = 1e-7,
        atol = 1e-12 {{
      {body}
      %slope = concat {", ".join(f"%d{i}" for i in range(len(slopes)))}, axis = 1
      yield %slope
    }}
    %path = transpose %solution, axes = [1, 0, 2]
    output "path" %path"""


STIFF = {
    "van der pol": (["1 y1", "1000 y1, -1000 y0 y0 y1, -1 y0"], [2, 0], [0, 1, 500, 1000, 2000]),
    "robertson": (
        ["-0.04 y0, 1e4 y1 y2", "0.04 y0, -1e4 y1 y2, -3e7 y1 y1", "3e7 y1 y1"],
        [1, 0, 0],
        [0, 1e-3, 40, 1e5, 1e9],
    ),
    "hires": (
        [
            "-1.71 y0, 0.43 y1, 8.32 y2, 0.0007",
            "1.71 y0, -8.75 y1",
            "-10.03 y2, 0.43 y3, 0.035 y4",
            "8.32 y1, 1.71 y2, -1.12 y3",
            "-1.745 y4, 0.43 y5, 0.43 y6",
            "-280 y5 y7, 0.69 y3, 1.71 y4, -0.43 y5, 0.69 y6",
            "280 y5 y7, -1.81 y6",
            "-280 y5 y7, 1.81 y6",
        ],
        [1, 0, 0, 0, 0, 0, 0, 0.0057],
        [0, 1, 10, 100, 321.8122],
    ),
}


@pytest.mark.parametrize("problem", STIFF)
def test_stiff_problems_match_radau(load_entry, problem):
    slopes, start, times = STIFF[problem]
    formula = ", ".join(x.replace(", ", "+").replace(" ", "*") for x in slopes)
    slope = eval("lambda t, y: [" + re.sub(r"y(\d)", r"y[\1]", formula) + "]")
    radau = solve_ivp(slope, [0, times[-1]], start, "Radau", times, rtol=1e-8, atol=1e-13)
    path = solve(load_entry(species(slopes), "predict", times=times), np.array([start], float))
    np.testing.assert_allclose(path[:, 0], radau.y.T, rtol=1e-6, atol=1e-11)


def coupled(settings):
    """Two states, with a layer, time and a value for each row in the body."""
    return f"""%x = input "x" : f64[rows, 2]
    %scale = parameter "scale", init = [0.8, -0.6] : f64[2]
    %times = parameter "times", init = [0.2, 0.5, 0.6, 1.7] : f64[4]
    %start = mul %x, %scale
    %context = sum %start, axes = 1
    %ys, %zs = odeint %t in %times, %y = %start, %z = %context, {settings} {{
      %mixed = linear "mix" %y, features = 2
      %phase = add %mixed, %t
      %dy = sin %phase
      %push = sum %y, axes = 1
      %pull = mul %z, %context
      %dz = sub %push, %pull
      yield %dy, %dz
    }}
    %first = mse %ys, 1
    %second = mse %zs, -1
    %loss = add %first, %second
    sgd %loss"""


TIGHT = "rtol = 1e-11, atol = 1e-11"
# A finite difference moves adaptive steps too, and with them the error of the solution.
GRADIENTS = {
    "method = rk4": 1e-8,
    "method = midpoint, step_size = 0.035": 1e-8,
    "method = stiff, per_row = true, step_size = 0.35": 1e-8,
    f"method = dopri5, {TIGHT}": 1e-7,
    f"method = tsit5, per_row = true, {TIGHT}": 1e-7,
}


@pytest.mark.parametrize("settings", GRADIENTS)
def test_gradients_match_finite_differences(load_entry, settings):
    model, random = load_entry(coupled(settings), "gradients", threads=2), np.random.default_rng(0)
    batch = Tensors({"x": random.uniform(-1, 1, (5, 2))})
    model.gradients(batch)
    names = ["scale", "times", "mix.weight", "mix.bias"]
    for name, gradient in [(name, model.get(Role.GRADIENT, name)) for name in names]:
        value, direction = model.get(Role.PARAMETER, name), random.normal(size=gradient.shape)
        if name == "times" and "step_size" in settings:
            # The ends place the steps, which are not differentiated.
            direction[[0, -1]] = 0
        losses = []
        for shift in (1e-5, -1e-5, 0):
            model.set_parameters({name: value + shift * direction})
            losses.append(model.gradients(batch))
        difference = (losses[0] - losses[1]) / 2e-5
        assert np.vdot(gradient, direction) == pytest.approx(difference, abs=GRADIENTS[settings])


BALL = """%time = input "time" : f64[rows]
%g = parameter "g", init = 9.81 : f64
%thrown = parameter "thrown", init = [10, 2] : f64[2]
%times = buffer "times", init = [0, 3] : f64[2]
%path = odeint %t in %times, %u = %thrown, method = stiff {
  %speed = slice %u, axis = 0, start = 1, end = 2
  %weight = neg %g
  %fall = reshape %weight, shape = [1]
  %slope = concat %speed, %fall, axis = 0
  yield %slope
}
%last = select %path, axis = 0, index = -1
%height = select %last, index = 0
sgd %height"""


def test_a_falling_ball_has_the_gradient_of_its_closed_form(load_entry):
    model = load_entry(BALL, "gradients")
    assert model.gradients(Tensors({"time": np.zeros(1)})) == pytest.approx(16 - 9.81 * 4.5, 1e-12)
    assert model.get(Role.GRADIENT, "g") == pytest.approx(-(3**2) / 2, 1e-12)
    assert model.get(Role.GRADIENT, "thrown") == pytest.approx([1, 3], 1e-12)


# y' = -k sqrt(y), whose first attempts take the root of a negative number.
DRAINING = """%start = input "start" : f64[rows]
%k = parameter "k", init = 1 : f64
%times = buffer "times", init = [0, 1.9] : f64[2]
%path = odeint %t in %times, %y = %start, per_row = true, first_step = 100, rtol = 1e-12,
    atol = 1e-14 {
  %root = sqrt %y
  %outflow = mul %root, %k
  %slope = neg %outflow
  yield %slope
}
%last = select %path, axis = 0, index = -1
%lowest = min %last
%remains = gt %lowest, 0
check "a tank is empty" %remains
%loss = mean %last
sgd %loss, lr = 1e-5"""


def test_rejected_steps_leak_no_nan_and_a_full_tape_repeats_no_update(load_entry):
    # Only the last row needs more than the first tape.
    model, start, k = load_entry(DRAINING, "train"), np.array([4e4, 9e4, 1e4, 2e4, 3e4, 1]), 1
    model.fit(Tensors({"start": start}), epochs=1, batch_rows=2, shuffle=False)
    for batch in start.reshape(3, 2):
        k -= 1e-5 * np.mean(-1.9 * (np.sqrt(batch) - k * 1.9 / 2))
    assert model.get(Role.PARAMETER, "k") == pytest.approx(k, 1e-11)


def test_a_later_check_does_not_see_a_solution_that_was_cut_short(load_entry):
    start = np.append(np.full(4095, 1e4), 1)
    loss = load_entry(DRAINING, "train", threads=2).step(Tensors({"start": start}))
    assert loss == pytest.approx(np.mean((np.sqrt(start) - 1.9 / 2) ** 2), 1e-9)


def fallible(settings):
    """y' = w (a y^2 + b sqrt(y^2) + c [t > 0.7] + d cos(3000 t)), with a to d for each row."""
    return f"""%start = input "start" : f32[rows, 1]
    %factors = input "factors" : f32[rows, 4]
    %w = parameter "w", init = 1 : f32
    %times = buffer "times", init = [0, 0.5, 2] : f64[3]
    %h = hyperparameter "h", value = 0.001
    %path = odeint %t in %times, %y = %start, per_row = true, max_steps = 500, {settings} {{
      %square = square %y
      %root = sqrt %square
      %late = gt %t, 0.7
      %jump = cast %late, dtype = f32
      %phase = mul %t, 3000
      %wave = cos %phase
      %terms = concat %square, %root, %jump, %wave, axis = 1
      %weighted = mul %terms, %factors
      %total = sum %weighted, axes = 1, keepdims = true
      %slope = mul %total, %w
      yield %slope
    }}
    %loss = mean %path
    adam %loss"""


EXPLICIT = "method = dopri5, rtol = %h, atol = 1e-12"
GRID = "method = euler"
STEPPED = "method = stiff, step_size = %h"
# The settings, what is changed in the last row or in the model, the error, and its time.
FAULTS = {
    "pole": (EXPLICIT, {"a": 1}, "blows up", 1),
    "nan": (EXPLICIT, {"start": np.nan}, "blows up or is NaN", 0),
    "jump": (EXPLICIT, {"c": 1e18, "h": 1e-6}, "step size underflows", 0.7),
    "many": (EXPLICIT, {"d": 3000}, "too many steps.*`stiff`", None),
    "precision": (EXPLICIT, {"h": 1e-9}, "tolerance is finer.*f64", 0),
    "negative": (EXPLICIT, {"h": -1}, "`rtol` to be 0 or more", -1),
    "unsorted": (EXPLICIT, {"times": [0, 3, 2]}, "strictly increase or decrease", 2),
    "repeated": (GRID, {"times": [0, 0, 2]}, "strictly increase or decrease", 0),
    "overflow": (GRID, {"a": 1e30}, "blows up", 0.5),
    # 1 - gamma h df/dy is 1 - 0.25 * 1 * 4.
    "singular": (STEPPED, {"a": 2, "h": 1}, "matrix is singular", 0),
    "cusp": (STEPPED, {"b": 1, "start": 0, "h": 1}, "matrix is singular", 0),
    "small": (STEPPED, {"h": 1e-3}, "too many steps", 0.5),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_names_its_row_and_time_and_changes_nothing(load_entry, fault):
    settings, changes, message, time = FAULTS[fault]
    model = load_entry(fallible(settings), "train", times=changes.get("times", [0, 0.5, 2]))
    model.set_hyperparameter("h", changes.get("h", 1e-3))
    batch = {"start": np.float32([[1]] * 3), "factors": np.zeros((3, 4), np.float32)}
    batch["start"][2] = changes.get("start", 1)
    batch["factors"][2] = [changes.get(name, 0) for name in "abcd"]
    slots = model.describe().slots_of(Role.PARAMETER, Role.STATE)
    before = [model.get(slot.role, slot.name).tobytes() for slot in slots]

    with pytest.raises(SmallnnError, match=message) as error:
        model.step(Tensors(batch))
    found, row = re.search(r"found (\S+)(?: in row (\d+))?", str(error.value)).groups()
    if time is not None:
        assert float(found) == pytest.approx(time, abs=0.01)
    if changes.keys() - {"h", "times"}:
        assert row == "2"
    assert [model.get(slot.role, slot.name).tobytes() for slot in slots] == before
