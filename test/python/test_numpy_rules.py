"""The same expression on variables and on arrays gives the same result."""

import operator

import graft
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from examples import random

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "le", "gt", "ge"]


def check(expression, *arrays, shapes=None):
    graph = graft.Graph()
    feed = {f"x{k}": array for k, array in enumerate(arrays)}
    shapes = shapes or [array.shape for array in arrays]
    variables = map(graph.input, feed, shapes, [array.dtype for array in arrays])
    actual, expected = graft.evaluate(expression(*variables), feed), np.asarray(expression(*arrays))
    if expected.dtype.kind == "f":
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)
    else:
        assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", ARITHMETIC)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_arithmetic_broadcasts_with_variables_arrays_and_numbers(name, dtype):
    function = getattr(operator, name)
    a, b = np.array([[-7], [3], [8]], dtype), np.array([-2, 3, 4, 5], dtype)
    check(function, a, b)
    check(lambda x: function(x, b), a)
    check(lambda y: function(a, y), b)
    check(lambda x: function(x, 3), a)
    check(lambda y: function(3, y), b)


@pytest.mark.parametrize("name", ["and_", "or_", "xor", "lshift", "rshift", "pow"])
def test_integers_have_bits_and_powers(name):
    function = getattr(operator, name)
    check(function, np.array([[-7], [12]]), np.array([0, 1, 5]))
    check(lambda y: function(6, y), np.array([0, 1, 5]))


def test_numbers_keep_their_value():
    check(lambda x: x + (2**60 + 1), np.array([1]))
    check(lambda x: x * 0.1, np.array([1.0]))
    check(lambda x: x // 0.1, np.array([1.0]))
    check(lambda x: ~(x > 0) | np.False_, np.array([1.0, -1.0]))


@pytest.mark.parametrize("name", ARITHMETIC)
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.bool_])
@pytest.mark.parametrize(
    "constant", [128.0, 0.5, np.float32([123, 117]), np.int64(250), [200, -300]], ids=repr
)
def test_integers_and_bools_are_promoted_by_constants(name, dtype, constant):
    function, pixels = getattr(operator, name), np.array([[1], [100], [255]]).astype(dtype)
    check(lambda x: function(x, constant), pixels)
    check(lambda x: function(constant, x), pixels)


def test_functions_of_several_arrays_promote_too():
    pixels = np.uint8([100, 255])
    check(lambda x: x @ np.float32([[2], [3]]), pixels)
    check(lambda x: np.concatenate([x, [0.5]]), pixels)
    check(lambda x: np.where(x > 100, x, -1.0), pixels)
    check(lambda x: np.where(x > 100, np.ones(2), 0.1), pixels)
    check(lambda x: np.where(x > 100, 1, np.float32(0.5)), pixels)
    check(lambda x: np.where(x > 100, x > 0, False), pixels)
    check(lambda x: x / 300, pixels)


def test_a_mask_takes_the_type_of_the_other_variable():
    check(lambda x: x * (x > 0), np.float32([-1, 2]))
    check(lambda x: (x > 0) / x, np.float32([-1, 2]))
    check(lambda x: (x > 0) + x, np.int8([-1, 2]))


def test_variables_of_two_types_are_refused():
    x = graft.Graph().input("x", [2])
    for a, b in [(x, x.astype("int32")), (x.astype("int8"), x), (x, x.astype("float64"))]:
        with pytest.raises(graft.Error, match="one type"):
            a + b


def test_comparing_variables_is_not_taken_for_comparing_elements():
    x = graft.Graph().input("x", [2])
    same = x == abs(x)
    for misuse in (
        lambda: np.where(same, x, 0),
        lambda: graft.opr.where(same, x, 0),
        lambda: x * same,
        lambda: (x > 0) & same,
        lambda: np.logical_or(x > 0, same),
    ):
        with pytest.raises(TypeError, match=r"np\.equal"):
            misuse()


def test_floor_division_takes_zero_and_infinity():
    values = np.float32([0, 1, -1, 7, np.inf, -np.inf])
    with np.errstate(all="ignore"):
        check(operator.floordiv, values[:, None], values)


def test_max_does_not_name_the_elementwise_maximum():
    x = graft.Graph().input("x", [2])
    assert graft.evaluate(graft.opr.maximum(x, 1), {"x": [0, 2]}).tolist() == [1, 2]
    with pytest.raises(AttributeError, match="did you mean 'maximum'"):
        graft.opr.max(x, 1)


UNARY = (
    "abs negative sign reciprocal sqrt square exp expm1 log log1p sin cos tan arcsin arccos arctan "
    "sinh cosh tanh arcsinh arctanh floor ceil rint isnan isinf logical_not"
)
BINARY = "maximum minimum power arctan2 fmod equal not_equal less_equal logical_and logical_xor"


@pytest.mark.parametrize("name", UNARY.split() + BINARY.split())
def test_ufuncs_add_nodes(name):
    ufunc = getattr(np, name)
    check(ufunc, *np.array([[0.1, 0.5, 0.9], [0.7, 0.5, 0.2]], np.float32)[: ufunc.nin])


def test_other_functions_are_refused():
    x = graft.Graph().input("x", [2])
    for misuse in (np.cbrt, np.sort, np.add.reduce, lambda var: np.exp(var, out=np.zeros(2))):
        with pytest.raises(TypeError):
            misuse(x)


@pytest.mark.parametrize("left", [(3,), (2, 3), (4, 2, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 5), (4, 3, 5)])
def test_products_take_vectors_matrices_and_batches(left, right):
    check(operator.matmul, random(*left), random(*right, seed=1))
    check(lambda b: random(*left) @ b, random(*right, seed=1))


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "max", "min"])
@pytest.mark.parametrize("axis", [None, 1, -1, (0, 2), ()])
def test_reductions(name, axis):
    check(lambda x: getattr(x, name)(axis, keepdims=axis == 1), random(2, 3, 4))
    check(lambda x: getattr(x, name)(axis), (random(2, 2, 2) * 50).astype(np.int8))


def test_shapes_and_types_change():
    for expression in (
        lambda x: x.T,
        lambda x: x.transpose(1, 0, 2).reshape(3, -1).transpose((1, 0)),
        lambda x: x.reshape((4, 6)).reshape(np.array([2, 12])).reshape(-1),
        lambda x: x[:1, :1, :1].reshape(()),
        lambda x: (x * 10).astype(np.int16),
        lambda x: x.argmax() + x.argmin(1),
        lambda x: (x > 0).sum(),
        sum,
    ):
        check(expression, random(2, 3, 4))


def test_numpys_functions_add_nodes():
    for expression in (
        lambda x: np.sum(x, axis=1, keepdims=True) + np.max(x),
        lambda x: np.concatenate([x, np.ones((2, 1, 4), np.float32), -x], axis=1),
        lambda x: np.stack([x, -x], -1),
        lambda x: np.squeeze(np.expand_dims(x, (0, -1)), 0),
        lambda x: np.squeeze(x[:1]),
        lambda x: np.reshape(np.transpose(x, (1, 0, 2)), (3, -1)),
        lambda x: np.where(x > 0, np.clip(x, None, 0.5), np.clip(x, -0.5, -0.1)),
        lambda x: np.clip(x, min=0) + np.clip(x, a_min=None, a_max=0.1),
    ):
        check(expression, random(2, 3, 4))


def random_key(generator, shape):
    def bound():
        return None if generator.random() < 0.3 else int(generator.integers(-7, 8))

    def item(size):
        if generator.random() < 0.3:
            return int(generator.integers(-size, size))
        return slice(bound(), bound(), generator.choice([None, 1, 2, -1, -3]))

    items = [item(size) for size in shape]
    first, last = sorted(generator.integers(0, len(shape) + 1, 2))
    items[first:last] = [...]
    if last == len(shape) and generator.random() < 0.5:
        items.pop()
    for _ in range(generator.integers(3)):
        items.insert(generator.integers(len(items) + 1), None)
    return tuple(items)


@pytest.mark.parametrize("declared", [(3, 4, 5), (None, None, None), None])
def test_seeded_keys_index_as_in_numpy(declared):
    generator, data = np.random.default_rng(0), np.arange(60).reshape(3, 4, 5)
    keys = [random_key(generator, data.shape) for _ in range(150)]
    x = graft.Graph().input("x", declared, data.dtype)
    for key, actual in zip(
        keys, graft.evaluate([x[key] for key in keys], {"x": data}), strict=True
    ):
        assert_array_equal(actual, data[key], err_msg=str(key), strict=True)


def test_an_array_of_integers_picks():
    data, picks = random(3, 4, 5), np.array([[0, -1], [2, 2]], np.int32)
    check(lambda x: x[[2, 0]], data)
    check(lambda x: x[1, picks, ::2], data)
    check(lambda x, i: x[..., i, None], data, picks)
    check(lambda x, i: x[:, i, 1], data, picks)
    check(lambda x, i: x[i : i + 2, i], data, np.array(1))


@pytest.mark.parametrize(
    "key", [3, -4, (0, 0, 0, 0), (..., ...), 0.5, True, ([0], [1]), (0, slice(None), [1])]
)
def test_a_key_that_is_wrong_or_would_differ_from_numpy_is_refused(key):
    with pytest.raises(IndexError):
        graft.Graph().input("x", [3, 4, 5])[key]


@pytest.mark.parametrize("left", [(), (4,), (3, 4), (2, 3, 4)])
@pytest.mark.parametrize("right", [(), (4,), (4, 5), (2, 4, 5), (3, 1, 4, 2)])
def test_dot_pairs_each_row_with_each_matrix(left, right):
    generator = np.random.default_rng(0)
    a, b = (generator.random(shape, np.float32) for shape in (left, right))
    check(np.dot, a, b, shapes=[[None] * a.ndim, b.shape])
    check(lambda y: np.dot(a, y), b)


@pytest.mark.parametrize("shape", [(), (1, 3), (2, 1, 3)])
@pytest.mark.parametrize(
    "expression",
    [
        lambda x: x.flatten(),
        np.ravel,
        lambda x: x.argmax(keepdims=True),
        lambda x: np.argmin(x[None], -1, keepdims=True),
        lambda x: x.transpose(None),
        lambda x: np.squeeze(x, ()),
        lambda x: np.concatenate([x, x], axis=None),
    ],
)
def test_axes_are_dropped_and_kept(expression, shape):
    check(expression, np.random.default_rng(0).random(shape, np.float32))
