import numpy as np
import vkmat


def same(array, expected):
    """A device array with NumPy's type, shape and values."""
    assert isinstance(array, vkmat.Array)
    expected = np.asarray(expected)
    assert (array.dtype, array.shape) == (expected.dtype, expected.shape)
    values = np.asarray(array)
    if expected.dtype.kind not in "biufc" or expected.itemsize == 1:
        values, expected = values.astype("f8"), expected.astype("f8")
    np.testing.assert_array_equal(values, expected)


def close(array, expected, tolerance=1e-5):
    assert isinstance(array, vkmat.Array)
    assert array.shape == np.shape(expected)
    np.testing.assert_allclose(array, expected, rtol=tolerance, atol=tolerance)
