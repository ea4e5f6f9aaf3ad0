"""Every container and dtype gives the answer of the plain array."""

import tracemalloc

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fastmetrics as fm
from tests.registry import METRICS, assert_close, make_all_data

DATA = make_all_data(1100)


class Tensor:
    def __init__(self, array, device=1):
        self.array, self.__dlpack_device__ = array, lambda: (device, 0)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Wrapped:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def frame(series, table):
    return lambda array: (
        series(array) if array.ndim == 1 else table(pd.DataFrame(array).rename(columns=str))
    )


CONTAINERS = {
    "list": np.ndarray.tolist,
    "objects": lambda a: a.astype(object),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "strided": lambda a: np.repeat(a[::-1], 3, axis=0)[::-3],
    "unaligned and read-only": unaligned,
    "masked": np.ma.array,
    "long double": lambda a: a.astype(np.longdouble),
    "pandas": frame(pd.Series, pd.DataFrame),
    "nullable": frame(pd.array, pd.DataFrame.convert_dtypes),
    "Arrow-backed": frame(
        lambda a: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(a))), pd.DataFrame
    ),
    "polars": frame(pl.Series, pl.from_pandas),
    "arrow": frame(pa.array, pa.table),
    "chunked": frame(lambda a: pa.chunked_array([a[:7], a[7:]]), pa.table),
    "dlpack": Tensor,
    "__array__": Wrapped,
}
TEXT = {
    "list": list,
    "unicode": np.array,
    "variable width": lambda v: np.array(v, np.dtypes.StringDType()) if None not in v else v,
    "pandas": pd.Series,
    "pandas objects": lambda v: pd.Series(v, dtype=object),
    "pandas python strings": lambda v: pd.Series(v, dtype="string[python]"),
    "pandas Arrow strings": lambda v: pd.Series(v, dtype=pd.ArrowDtype(pa.string())),
    "categorical": lambda v: pd.Categorical(v, categories=["é", "unused", "dog", "cat"]),
    "polars": pl.Series,
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "polars enum": lambda v: pl.Series(v, dtype=pl.Enum(["é", "dog", "unused", "cat"])),
    "arrow": pa.array,
    "arrow dictionaries": lambda v: pa.chunked_array(
        [pa.array(part, pa.string()).dictionary_encode() for part in (v[:2], v[2:])]
    ),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_numeric_containers(kind):
    for metric in METRICS:
        plain = [*metric.arguments(DATA), DATA["weight"]]
        ours, expected = (
            metric.call(
                fm, arrays[:-1], **({"sample_weight": arrays[-1]} if metric.weighted else {})
            )
            for arrays in ([CONTAINERS[kind](array) for array in plain], plain)
        )
        assert_close(ours, expected)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", ">i2"]
)
def test_dtypes(dtype):
    true, pred = DATA["label"], DATA["call"]
    for function in (
        fm.f1_score,
        fm.confusion_matrix,
        fm.roc_auc_score,
        fm.r2_score,
        fm.anova_f_test,
    ):
        assert_close(function(true.astype(dtype), pred.astype(dtype)), function(true, pred))
        assert_close(function(true.astype(dtype), pred), function(true, pred))


def test_every_half_float():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    assert fm.max_error(values, values.astype(np.float64)) == 0


@pytest.mark.parametrize("kind", TEXT)
def test_text_compares_by_value(kind):
    true, pred = ["dog", "cat", "é", "dog"], ["dog", "dog", "é", "cat"]
    for other in (TEXT[kind](pred), pd.Categorical(pred)):
        state = fm.Confusion().update(TEXT[kind](true), other)
        assert state.labels.tolist() == ["cat", "dog", "é"]
        assert state.matrix().tolist() == [[0, 1, 0], [1, 1, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="y_true has a missing value .* at row 2"):
        fm.accuracy_score(TEXT[kind](["dog", "cat", None, "dog"]), pred)


@pytest.mark.parametrize("make", [pd.array, pl.Series, pa.array, pd.Categorical])
def test_numeric_nulls(make):
    for function in (fm.accuracy_score, fm.max_error):
        with pytest.raises(ValueError, match="y_pred has a missing value .* at row 1"):
            function([1, 1], make([1, None]))


def test_a_gpu_tensor_is_sent_back():
    with pytest.raises(TypeError, match="move it to the CPU"):
        fm.r2_score(Tensor(DATA["value"], device=2), DATA["value"])
    with pytest.raises(TypeError, match="move it to the CPU"):
        fm.r2_score([Tensor(DATA["value"], device=2)], [DATA["value"]])


def test_sparse_entries_are_summed_before_they_are_checked():
    doubled = sparse.coo_array(([1, 1], ([1, 1], [0, 0])), shape=(2, 2))
    with pytest.raises(ValueError, match=r"y_pred has .*\(2\) at row 1, column 0"):
        fm.hamming_loss(np.eye(2), doubled)


@pytest.mark.parametrize(
    "kind", ["memmap", "pandas", "nullable", "polars", "arrow", "dlpack", "strided"]
)
def test_numbers_are_not_copied(kind, tmp_path):
    values = np.arange(1e6)
    np.save(tmp_path / "values.npy", values)
    held = (
        np.load(tmp_path / "values.npy", "r")
        if kind == "memmap"
        else CONTAINERS[kind](values + 0.5)
    )
    tracemalloc.start()
    fm.r2_score(held, values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4


class Jaxlike(Wrapped):
    dtype = np.dtype(ml_dtypes.bfloat16)


class Torchlike:
    """Refuses NumPy as a tensor does while it has a gradient or a dtype that NumPy lacks."""

    def __init__(self, values, dtype="torch.bfloat16", requires_grad=True):
        self.values, self.dtype, self.requires_grad = values, dtype, requires_grad

    def detach(self):
        return Torchlike(self.values, self.dtype, False)

    def float(self):
        return Torchlike(self.values, "torch.float32", self.requires_grad)

    def __array__(self, dtype=None, copy=None):
        if self.requires_grad or self.dtype == "torch.bfloat16":
            raise RuntimeError("the library's own error")
        return np.asarray(self.values, np.float32)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        lambda a: a,
        Jaxlike,
        list,
        Torchlike,
        lambda a: list(map(Torchlike, a)),
        lambda a: [list(map(Torchlike, row)) for row in a],
    ],
)
def test_bfloat16_is_judged_by_its_own_precision(make):
    narrow = DATA["probabilities"].astype(ml_dtypes.bfloat16)
    wide, marks = narrow.astype(np.float32), np.eye(4)[DATA["class"]]
    ours = fm.roc_auc_score(DATA["class"], make(narrow), multi_class="ovr")
    assert ours == fm.roc_auc_score(marks, wide)
    chances = wide[marks == 1].astype(float).clip(2**-23, 1 - 2**-23)
    assert_close(fm.log_loss(DATA["class"], make(narrow)), -np.log(chances).mean())
    with pytest.raises(ValueError, match="do not sum to 1"):
        fm.roc_auc_score(DATA["class"], make(narrow + narrow), multi_class="ovr")


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn])
def test_floats_of_one_byte(dtype):
    assert fm.max_error(np.array([1, 2], dtype), [1, 2.5]) == 0.5


MASKED = np.ma.array([1, 9, 1], mask=[0, 1, 0])


@pytest.mark.parametrize(
    "data", [Wrapped(MASKED), list(MASKED), [[1], Wrapped(MASKED[1:2]), MASKED[2:]]]
)
def test_a_mask_is_never_lost(data):
    for function in (fm.max_error, fm.accuracy_score, fm.roc_auc_score):
        with pytest.raises(ValueError, match=r"missing value \(masked\) at row 1"):
            function([1, 0, 1], data)
    report = fm.evaluate({"y": [1, 1, 1], "e": data}, truth="y", estimate="e", missing="drop")
    assert (report.state().max_error(), report.report().dropped_rows) == (0, 1)


def test_chunks_whose_categories_outgrow_their_index():
    chunks = [pa.array(pd.Categorical([f"{c}{i}" for i in range(100)])) for c in "ab"]
    assert len(fm.confusion_matrix(*[pa.chunked_array(chunks)] * 2)) == 200


def test_a_list_of_tensors_may_hold_huge_values():
    class Scalar:
        def __init__(self, value):
            self.value = value

        def __array__(self, dtype=None, copy=None):
            return np.array(self.value)

    assert fm.roc_auc_score([0, 1], [Scalar(-3e38), Scalar(2.0)]) == 1


def test_long_chunks():
    values = np.arange(700_001.0)
    chunks = pa.chunked_array(np.split(values, [5, 5, 200_000]))
    assert fm.max_error(chunks, values) == 0
