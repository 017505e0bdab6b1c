"""Epochs, ranks and saved state."""

import copy
import itertools
import json
import pickle
import sys
import types
import warnings

import pytest
import stoker
from reading import column


@pytest.fixture(params=["indexed", "filtered", "repeated"])
def batches(request, rows):
    """The three ways in which an epoch can end."""
    data = rows.shuffle()
    if request.param == "filtered":
        data = data.filter(lambda sample: sample["label"] > 0)
    return data.batch(8).repeat(1) if request.param == "repeated" else data.batch(8)


@pytest.fixture
def epochs(batches):
    loader = stoker.Loader(batches)
    return [column(loader) for _ in range(4)]


def first(loader, count):
    return column(itertools.islice(loader, count))


def resumed(batches, state, **options):
    loader = stoker.Loader(batches, **options)
    loader.load_state_dict(json.loads(json.dumps(state)))
    return loader


def test_each_pass_is_a_new_epoch(epochs):
    assert len({tuple(epoch) for epoch in epochs}) == 4
    assert len({tuple(sorted(epoch)) for epoch in epochs}) == 1 and len(epochs[0]) >= 40


@pytest.mark.parametrize("asks_for_end", [True, False])
def test_one_iterator_serves_all_epochs(rows, asks_for_end):
    loader = stoker.Loader(rows.batch(8))
    for epoch in range(3):
        loader.set_epoch(epoch)
        assert len(first(loader, len(loader) + asks_for_end)) == 50
    assert loader.stats()["batches"] == 21


def test_set_epoch_chooses_the_next_pass(batches, epochs):
    loader = stoker.Loader(batches)
    for epoch in (2, 2, 0):
        batches_of_pass = iter(loader)
        loader.sampler.set_epoch(epoch)
        assert column(batches_of_pass) == epochs[epoch]
    assert (loader.epoch, column(loader)) == (1, epochs[1])


def test_a_break_leaves_the_rest_of_the_epoch_out(batches, epochs):
    loader = stoker.Loader(batches)
    iter(loader)
    assert [first(loader, 2), first(loader, 1)] == [epochs[0][:16], epochs[1][:8]]
    assert column(loader) == epochs[2]


def test_a_look_inside_a_pass_does_not_disturb_it(batches, epochs):
    loader = stoker.Loader(batches)
    outer = iter(loader)
    seen = first(outer, 2)
    next(iter(loader))
    assert seen + column(outer) == epochs[0]
    assert column(loader) == epochs[1] and column(outer) == []


def test_state_resumes_after_any_batch(batches, epochs):
    loader = stoker.Loader(batches)
    assert column(resumed(batches, loader.state_dict())) == epochs[0]
    for epoch in range(2):
        for count, _ in enumerate(loader, 1):
            again = resumed(batches, loader.state_dict(), threads=0)
            again.set_epoch(epoch)
            again = resumed(batches, again.state_dict())
            assert [column(again), column(again)] == [epochs[epoch][8 * count :], epochs[epoch + 1]]
        assert column(resumed(batches, loader.state_dict())) == epochs[epoch + 1]


def test_state_follows_a_break_and_set_epoch(batches, epochs):
    loader = stoker.Loader(batches)
    first(loader, 2)
    state = loader.state_dict()
    assert column(resumed(batches, state)) == epochs[0][16:]
    loader.set_epoch(3)
    assert column(resumed(batches, loader.state_dict())) == epochs[3]
    loader.load_state_dict(state)
    loader.set_epoch(1)
    assert column(loader) == epochs[1]


def test_a_stored_state_of_version_1_opens(rows):
    words = (
        "53544b535441544501000000000000007cb3eabf1bcfd28f9e6f1758384d8c9e"
        "0500000000000000000000000000000008000000000000000100000000000000"
        "0000000000000000020000000000000028000000000000002800000000000000"
        "130000000000000000000000000000000000000000000000b6b5ab0635351161"
    )
    stored = {"version": 1, "epoch": 2, "batches": 5, "state": words}
    assert column(resumed(rows.shuffle().batch(8), stored, seed=5)) == [
        6,
        3,
        27,
        40,
        33,
        39,
        45,
        21,
        12,
        47,
    ]
    with pytest.raises(stoker.Error, match="from a later Stoker"):
        resumed(rows.shuffle().batch(8), stored | {"version": 2}, seed=5)


def test_the_wrong_state_is_refused_at_once(rows):
    state = stoker.Loader(rows.batch(8), seed=1).state_dict()
    with pytest.raises(stoker.Error, match="seed 1"):
        resumed(rows.batch(8), state)
    with pytest.raises(stoker.Error, match="not the state_dict"):
        resumed(rows.batch(8), {"model": 1})


def test_closing_keeps_the_place(batches, epochs):
    with stoker.Loader(batches) as loader:
        running = iter(loader)
        seen = first(running, 2)
    assert column(resumed(batches, loader.state_dict())) == epochs[0][16:]
    assert seen + column(running) == epochs[0]
    loader.close()
    assert column(loader) == epochs[1]


def test_a_copy_goes_on_where_the_next_pass_would(photos):
    batches = stoker.from_path(photos).shuffle().select("label").batch(2)
    loader = stoker.Loader(batches, seed=3)
    first(loader, 2)
    for original in (resumed(batches, loader.state_dict(), seed=3), loader):
        copies = pickle.loads(pickle.dumps(original)), copy.deepcopy(original)
        assert column(copies[0]) == column(copies[1]) == column(original) != []


def test_ranks_take_equal_steps_and_count_each_sample_once(rows):
    loaders = [stoker.Loader(rows.shuffle().batch(4), rank=r, world_size=3) for r in range(3)]
    assert [(len(each), len(list(each)), len(each.sampler)) for each in loaders] == [(5, 5, 17)] * 3
    assert sorted(sum(map(column, loaders), [])) == [-1, *range(50)]
    assert (len(loaders[0].dataset), loaders[0].batch_size) == (50, 4)


def test_ranks_are_warned_if_their_steps_may_differ(rows):
    some = rows.filter(lambda sample: sample["label"] > 0).batch(4)
    with pytest.warns(stoker.DataWarning, match="same number of batches: a filter"):
        list(stoker.Loader(some, rank=0, world_size=2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        list(stoker.Loader(some))
        list(stoker.Loader(rows.batch(4), rank=0, world_size=2))


def test_state_opens_at_another_world_size(rows):
    alone = stoker.Loader(rows.shuffle().batch(10))
    running = iter(alone)
    first(running, 2)
    state = alone.state_dict()
    halves = [resumed(rows.shuffle().batch(5), state, rank=r, world_size=2) for r in range(2)]
    assert list(itertools.chain(*zip(*map(column, halves), strict=True))) == column(running)


def test_the_rank_comes_from_a_process_group_that_starts_later(rows, monkeypatch):
    loaders = [stoker.Loader(rows.batch(5)), stoker.Loader(rows.batch(5), world_size=1)]
    loaders.append(stoker.Loader(rows.shard(0, 5).batch(5)))
    loaders[0].state_dict()
    answers = {"is_available": True, "is_initialized": True, "get_rank": 1, "get_world_size": 2}
    group = types.SimpleNamespace(**{name: lambda a=a: a for name, a in answers.items()})
    monkeypatch.setitem(sys.modules, "torch.distributed", group)
    expected = [range(1, 50, 2), range(50), range(0, 50, 5)]
    assert [column(loader) for loader in loaders] == [list(each) for each in expected]


def test_a_loader_tells_of_itself(rows):
    assert repr(stoker.Loader(rows.batch(8), seed=4, rank=1, world_size=2)) == (
        "<stoker.Loader: 4 batches of 8 with data f32[3], label i64, index i64;"
        " seed 4, next epoch 0, rank 1 of 2, on cpu>"
    )


def test_too_few_samples_for_a_batch_give_empty_passes(rows):
    loader = stoker.Loader(rows.batch(51, "drop"))
    with pytest.warns(stoker.DataWarning, match="no batch"):
        assert (len(loader), list(loader), list(loader)) == (0, [], [])


def test_a_pipe_gives_its_one_epoch(run_python):
    script = """
        reader, writer = os.pipe()
        os.write(writer, open("rows.tar", "rb").read())
        os.close(writer)
        data = stoker.from_path(f"/dev/fd/{reader}").select("label")
        with stoker.Loader(data.batch(2)) as loader:
            print([batch["label"].tolist() for batch in loader])
    """
    writing = """
        import io, tarfile
        with tarfile.open("rows.tar", "w") as tar:
            for name in [f"{n}.{extension}" for n in range(3) for extension in ("txt", "cls")]:
                member = tarfile.TarInfo(name)
                member.size = 1
                tar.addfile(member, io.BytesIO(name[0].encode()))
    """
    assert run_python(writing + script) == "[[0, 1], [2]]"


def test_a_bad_file_is_named_and_the_place_can_still_be_saved(photos):
    (photos / "dog/2.jpg").write_bytes(b"\xff\xd8\xff")
    data = stoker.from_path(photos).decode_random_crop("image", 8, 8)
    loader = stoker.Loader(data.batch(3))
    with pytest.raises(stoker.BadSample, match="dog/2.jpg"):
        list(loader)
    with pytest.warns(stoker.DataWarning, match="dog/2.jpg"):
        rest = column(resumed(data.on_bad_sample("skip").batch(3), loader.state_dict()))
    assert rest == [6, 7, 9, 10, 11]


@pytest.mark.parametrize(
    "options",
    [{"seed": -1}, {"threads": -1}, {"device": "gpu"}, {"framework": "jax"}, {"rank": 1}],
    ids=str,
)
def test_wrong_options_are_refused_at_once(rows, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        stoker.Loader(rows.batch(2), **options)


def test_it_needs_batches(rows):
    with pytest.raises(stoker.Error, match=r"add \.batch"):
        stoker.Loader(rows)
    with pytest.raises(TypeError, match="from_sequence"):
        stoker.Loader([1, 2])


def spoil_from(rows, first):
    def check(sample):
        if sample["index"] >= first:
            raise stoker.BadSample("spoilt")
        return True

    return rows.filter(check).on_bad_sample("skip").batch(8)


def test_bad_samples_after_the_last_batch_are_reported_in_their_epoch(rows):
    loader = stoker.Loader(spoil_from(rows, 48), max_bad_samples=5)
    for _ in range(2):
        with pytest.warns(stoker.DataWarning, match="spoilt") as heard:
            assert len(column(loader)) == 48
        assert len(heard) == 2
        loader.load_state_dict(loader.state_dict())
    with pytest.warns(stoker.DataWarning), pytest.raises(stoker.Error, match="more than 5"):
        list(loader)


def test_an_epoch_of_only_bad_samples_reports_them(rows):
    with pytest.warns(stoker.DataWarning) as heard:
        assert not list(stoker.Loader(spoil_from(rows, 0)))
    assert ["spoilt" in str(each.message) for each in heard] == [True] * 50 + [False]


def test_a_size_in_words_is_refused_by_name(rows):
    with pytest.raises(TypeError, match="memory_limit must be an int"):
        stoker.Loader(rows.batch(5), memory_limit="1G")
