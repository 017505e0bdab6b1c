"""Fitted stages against scikit-learn, on one table as CSV, as arrays and as Parquet."""

import csv
import json
import pickle

import numpy as np
import pytest
import stoker
from reading import read

NUMBERS = ["age", "stamp", "constant", "tiny"]
WORDS = ["colour", "code"]


def make_table(
    rows, seed, colours=("red", "green", "dark, blue", "crème"), codes=("A1", "B", "7x")
):
    random = np.random.default_rng(seed)
    numbers = random.normal([40, 1.7e9, 3, 0], [10, 50, 0, 1e-6], (rows, 4))
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    words = np.stack([random.choice(colours, rows), random.choice(codes, rows)], 1).astype(object)
    words[random.random(words.shape) < 0.1] = None
    return numbers, words, random.normal(150, 70, rows).astype(np.float32)


def save_csv(path, numbers, words, target):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([WORDS[0], *NUMBERS, WORDS[1]] + ["target"] * (target is not None))
        for row, (values, texts) in enumerate(zip(numbers.tolist(), words, strict=True)):
            cells = [texts[0], *(None if np.isnan(each) else each for each in values), texts[1]]
            missing = ["", "NA", "?"][row % 3]
            last = [] if target is None else [float(target[row])]
            writer.writerow([missing if cell is None else cell for cell in cells] + last)
    return path


def save_parquet(path, numbers, words, target):
    arrow = pytest.importorskip("pyarrow")
    columns = {name: arrow.array(numbers[:, n], from_pandas=True) for n, name in enumerate(NUMBERS)}
    columns |= {name: words[:, n].tolist() for n, name in enumerate(WORDS)}
    columns |= {} if target is None else {"target": target}
    pytest.importorskip("pyarrow.parquet").write_table(
        arrow.table(columns), path, row_group_size=100
    )
    return path


def expected(train, other, fill="mean"):
    impute = pytest.importorskip("sklearn.impute")
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    imputer = impute.SimpleImputer(strategy=fill).fit(train[0])
    scaler = preprocessing.StandardScaler().fit(imputer.transform(train[0]))
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore").fit(train[1])
    numbers = scaler.transform(imputer.transform(other[0]))
    return np.hstack([numbers, encoder.transform(other[1]).toarray()])


def assert_close(dataset, wanted, name="data"):
    assert dataset.fields[name].dtype == "f32"
    np.testing.assert_allclose(read(dataset, name), wanted, rtol=2e-7, atol=1e-7)


@pytest.mark.parametrize("fill", ["mean", "median"])
@pytest.mark.parametrize("save", [save_csv, save_parquet])
def test_a_table_is_prepared_as_scikit_learn_does(tmp_path, save, fill):
    table, other = make_table(700, 1), make_table(90, 2, colours=("red", "unseen"))
    train = stoker.from_path(save(tmp_path / "train", *table), raw_cells=True)
    valid = stoker.from_path(save(tmp_path / "valid", *other), like=train)
    fitted = train.fit(fill=fill, target="label")
    assert fitted.warnings == []
    assert list(train.apply_fitted(fitted).fields) == ["data", "label", "index"]
    assert_close(train.apply_fitted(fitted), expected(table, table, fill))
    assert_close(valid.apply_fitted(fitted), expected(table, other, fill))
    (mean,), (std,) = fitted.scale("label")
    targets = table[2].astype(np.float64)
    assert (mean, std) == pytest.approx((targets.mean(), targets.std()), rel=1e-12)
    assert_close(valid.apply_fitted(fitted), (other[2].astype(np.float64) - mean) / std, "label")


@pytest.mark.parametrize(
    ("save", "option"), [(save_csv, "label_column"), (save_parquet, "label_key")]
)
def test_a_file_to_predict_from_needs_no_label_and_no_words(tmp_path, save, option):
    table = make_table(200, 3, codes=("A", "B", "C", "D", "E", "7"))
    numbers, words, _ = make_table(20, 4)
    words[:] = None, 7
    saved = save(tmp_path / "train", *table)
    names = ",".join(WORDS)
    train = stoker.from_path(saved, word_columns=names)
    new = save(tmp_path / "new", numbers, words, None)
    new = stoker.from_path(new, like=train, **{option: "none"})
    words[:, 1] = "7"
    assert_close(new.apply_fitted(train.fit(target="label")), expected(table, (numbers, words)))


def test_each_step_works_alone(tmp_path):
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    numbers, words, _ = table = make_table(300, 5)
    np.save(tmp_path / "x.npy", numbers)
    arrays = stoker.from_path(tmp_path / "x.npy", raw_cells=True)
    filled = read(arrays.apply_fitted(arrays.fit("fill_missing")), "data")
    np.testing.assert_allclose(filled, np.where(np.isnan(numbers), np.nanmean(numbers, 0), numbers))
    scaled = arrays.apply_fitted(arrays.fit("standardize"))
    assert_close(scaled, preprocessing.StandardScaler().fit_transform(numbers))
    texts = stoker.from_path(save_csv(tmp_path / "t.csv", *table), raw_cells=True)
    encoded = texts.apply_fitted(texts.fit("one_hot", field="hot"))
    assert_close(encoded, preprocessing.OneHotEncoder().fit_transform(words).toarray(), "hot")
    assert encoded.fields["data"] == texts.fields["data"]


def test_integers_can_be_categories():
    data = stoker.from_arrays(data=np.array([[1.0], [3.0]]), kind=np.array([[5, -1], [7, -1]]))
    assert_close(data.apply_fitted(data.fit(category_fields="kind")), [[-1, 1, 0, 1], [1, 0, 1, 1]])


def test_the_saved_form_gives_the_same_bits(tmp_path):
    train = stoker.from_path(save_csv(tmp_path / "t.csv", *make_table(300, 6)), raw_cells=True)
    fitted = train.fit()
    prepared = train.apply_fitted(fitted)
    by_hand = train
    for stage in json.loads(fitted.to_json())["stages"]:
        by_hand = by_hand.apply(stage.pop("stage"), **stage)
    for same in (
        by_hand,
        train.apply_fitted(stoker.Fitted.from_json(fitted.to_json())),
        train.apply_fitted(pickle.loads(pickle.dumps(fitted))),
        stoker.from_json(prepared.to_json()),
    ):
        assert read(same, "data", threads=3) == read(prepared, "data", threads=1)


def test_parquet_columns_in_another_order_are_not_mixed_up(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    path = save_parquet(tmp_path / "train", *make_table(50, 7))
    order = ["age", "constant", "stamp", "tiny", *WORDS, "target"]
    parquet.write_table(parquet.read_table(path).select(order), tmp_path / "other")
    train = stoker.from_path(path, raw_cells=True)
    with pytest.raises(stoker.Error, match="is constant, but it was fitted on stamp"):
        stoker.from_path(tmp_path / "other", like=train).apply_fitted(train.fit())


def test_doubts_and_mistakes_are_reported(rows):
    data = stoker.from_arrays(data=np.array([[1.0, np.nan], [2.0, np.nan]]))
    with pytest.warns(stoker.DataWarning, match='column 1 of field "data" has no values'):
        data.fit()
    with pytest.raises(ValueError, match="steps must be"):
        rows.fit("scale")
    with pytest.raises(stoker.Error, match="holds integers"):
        rows.fit(target="label")
    with pytest.raises(stoker.Error, match="not standardised"):
        rows.fit().scale("label")


def test_sparse_rows_are_scaled_as_scikit_learn_does(tmp_path):
    datasets = pytest.importorskip("sklearn.datasets")
    random = np.random.default_rng(8)
    dense = (random.normal(0, [1, 1e4, 1e-3], (60, 3)) * (random.random((60, 3)) < 0.3)).astype(
        "f4"
    )
    datasets.dump_svmlight_file(dense, np.arange(60) % 2, str(tmp_path / "rows"))
    sparse = stoker.from_path(tmp_path / "rows")
    scaled = sparse.apply_fitted(sparse.fit()).ragged(["data_values", "data_indices"], "offsets")
    wanted = pytest.importorskip("sklearn.preprocessing").MaxAbsScaler().fit_transform(dense)
    np.testing.assert_allclose(read(scaled, "data_values"), wanted[dense != 0], rtol=3e-7)
