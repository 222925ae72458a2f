import gc
import tracemalloc
import weakref

import graft
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from examples import identity, random

DTYPES = [*map(np.dtype, "?bhiqlBHIQLefd"), np.dtype(ml_dtypes.bfloat16)]


def misaligned(array):
    shifted = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    shifted[...] = array
    assert not shifted.flags.aligned
    return shifted


def read_only(array):
    array.flags.writeable = False
    return array


def field_of_records(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.transpose(2, 0, 1),
    "reversed": lambda a: a[::-1, :, ::-1],
    "strided": lambda a: a[:, ::2, 1::3],
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "big-endian": lambda a: a.astype(">f4"),
    "big-endian buffer": lambda a: memoryview(a.astype(">f4")),
    "misaligned": misaligned,
    "read-only": read_only,
    "field": field_of_records,
    "empty": lambda a: a[:, :0],
    "rank 0": lambda a: a[1, 2, 3, ...],
    "scalar": lambda a: a[1, 2, 3],
    "list": lambda a: a.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_of_any_layout_pass(layout):
    x = LAYOUTS[layout](random(3, 4, 5))
    doubled = graft.evaluate(graft.Graph().input("x", None) * 2, {"x": x})
    assert_array_equal(doubled, np.asarray(x, np.float32) * 2, strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.char)
def test_every_element_type_goes_in_and_comes_out(dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    model = identity(dtype).compile()
    assert model.inputs["x"].dtype == dtype
    assert_array_equal(model.run({"x": x})["y"], x, strict=True)


@pytest.mark.parametrize("prepare", [np.asarray, read_only, lambda a: a[1:], memoryview])
def test_a_contiguous_input_is_read_in_place(prepare):
    memory = np.zeros(4, np.float32)
    stream = identity().compile().stream()
    stream.run({"x": prepare(memory.view())})
    memory[:] = 7
    assert stream.run()["y"][-1] == 7


def test_numpy_allocates_for_neither_inputs_nor_outputs():
    model, x = identity().compile(), np.ones(1 << 20, np.float32)

    def peak_of(array):
        tracemalloc.start()
        model.run({"x": array})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_of(x) < x.nbytes / 100
    assert peak_of(x[::-1]) >= x.nbytes


def test_outputs_outlive_later_runs_and_the_model():
    model = identity().compile()
    outputs = [model.run({"x": np.full(100, k, np.float32)})["y"] for k in range(5)]
    outputs[0] += 10
    del model
    gc.collect()
    assert [set(output) for output in outputs] == [{10}, {1}, {2}, {3}, {4}]


def test_a_run_neither_keeps_nor_changes_its_input():
    x = np.array([-1, 1], np.float32)
    model = graft.Network({"y": graft.opr.relu(graft.Graph().input("x", [2]))}).compile()
    model.run({"x": x})
    assert x.tolist() == [-1, 1]
    reference = weakref.ref(x)
    del x
    assert reference() is None


def test_lists_take_the_inputs_type_unless_that_would_lose_something():
    model = identity(np.uint8).compile()
    assert_array_equal(model.run({"x": [1, 255]})["y"], np.array([1, 255], np.uint8), strict=True)
    with pytest.raises(graft.Error, match="'x': expected numbers that uint8 can hold"):
        model.run({"x": [256]})
    with pytest.raises(graft.Error, match=r"'x' to be uint8.*got float64"):
        model.run({"x": [1.5]})


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (np.zeros(2), graft.Error, r"'x' to be float32\[...\], got float64\[2\]"),
        (np.zeros(2, np.complex64), graft.UnsupportedError, "'x'.*got complex64"),
        (np.array(["a"]), graft.UnsupportedError, "'x'.*got <U1"),
        (np.array([None]), graft.UnsupportedError, "'x'.*got object"),
        (np.zeros([1] * 13, np.float32), graft.Error, "'x'.*12"),
        ([[1], [2, 3]], ValueError, "in the input 'x'"),
        (None, TypeError, "expected an array, got None"),
    ],
)
def test_a_bad_array_is_refused_by_its_name(value, error, message):
    with pytest.raises(error, match=message):
        identity().compile().run({"x": value})
