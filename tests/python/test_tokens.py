"""Rows of tokens, and blends of them."""

import numpy as np
import pytest
import stoker
from reading import column


def rows_of(folder, first):
    path = folder / f"{first}.bin"
    np.arange(first, first + 401, dtype="<u2").tofile(path)
    return stoker.from_path(path, token_dtype="u16").token_rows(4).shuffle()


def test_a_state_opens_with_another_batch_on_request(tmp_path):
    rows = rows_of(tmp_path, 0)
    first = stoker.Loader(rows.batch(7))
    seen = next(iter(first))["index"].tolist()
    with pytest.raises(stoker.Error, match="resume by sample"):
        stoker.Loader(rows.batch(4)).load_state_dict(first.state_dict())
    second = stoker.Loader(rows.batch(4), resume_by_sample=True)
    second.load_state_dict(first.state_dict())
    assert sorted(seen + column(second)) == sorted(column(second)) == list(range(100))


def test_a_blend_goes_on_with_new_weights(tmp_path):
    parts = [rows_of(tmp_path, 0), rows_of(tmp_path, 1000)]
    first = stoker.Loader(stoker.blend(parts, [0.3, 0.7]).batch(100))
    before = next(iter(first))
    second = stoker.Loader(stoker.blend(parts, [0.7, 0.3]).batch(100))
    second.load_state_dict(first.state_dict())
    after = next(iter(second))
    assert [before["source"].sum(), after["source"].sum()] == [70, 30]
    assert (before["source"] == (before["tokens"][:, 0] >= 1000)).all()
    assert len(np.unique([before["tokens"], after["tokens"]])) == 800


def test_documents_from_python_are_packed():
    documents = [(np.arange(size, dtype="int32"),) for size in (2, 3, 6)]
    rows = stoker.from_sequence(documents, ("tokens",)).pack(8, "fit", 9).document_fields("labels")
    (batch,) = stoker.Loader(rows.batch(2))
    assert sorted(batch["tokens"].tolist()) == [[0, 1, 2, 3, 4, 5, 9, 0], [0, 1, 2, 9, 0, 1, 9, 0]]
