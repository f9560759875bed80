"""Random sequences of updates, files and searches, against a dictionary and float64."""

import pickle

import nearmost as nm
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from oracle import assert_exact_among, assert_same_bits, recall_among
from strategies import QUICK

SEEDS = st.integers(0, 2**32)
COUNTS = st.sampled_from([1, 1, 5, 40, 150, 400])


class Machine(RuleBasedStateMachine):
    def __init__(self, kind, device, path):
        super().__init__()
        self.kind, self.device, self.path = kind, device, path
        self.rows, self.groups, self.next_id = {}, {}, 0

    def draw(self, rng, count):
        """Some are copies of a few rows, and some batches lie far from the rest."""
        rows = rng.integers(-40, 40, (count, self.width)) + rng.choice([0, 0, 0, 80])
        repeated = rng.random(count) < rng.choice([0, 0.5])
        rows[repeated] = rng.integers(3, size=(repeated.sum(), 1))
        return rows.astype(self.dtype)

    def note(self, ids, rows, groups):
        for id, row, group in zip(ids.tolist(), rows, groups, strict=True):
            self.rows.pop(id, None)
            self.rows[id], self.groups[id] = row, group
            self.next_id = max(self.next_id, id + 1)

    @initialize(
        seed=SEEDS,
        count=st.sampled_from([0, 3, 900, 1500]),
        width=st.sampled_from([3, 20]),
        metric=st.sampled_from(["euclidean", "cosine", "dot", "manhattan"]),
        dtype=st.sampled_from(["f4", "f8", "i1"]),
    )
    def build(self, seed, count, width, metric, dtype):
        rng = np.random.default_rng(seed)
        self.width, self.metric, self.dtype = width, metric, dtype
        rows, groups = self.draw(rng, count), rng.integers(-1, 3, count)
        ids = rng.choice(2**62, count, replace=False) if seed % 2 else None
        self.index = self.kind(rows, ids, metric=metric, groups=groups, device=self.device)
        self.note(np.arange(count) if ids is None else ids, rows, groups)

    @rule(seed=SEEDS, count=COUNTS)
    def add(self, seed, count):
        rng = np.random.default_rng(seed)
        rows, groups = self.draw(rng, count), rng.integers(-1, 3, count)
        ids = self.index.add(rows, groups=groups)
        np.testing.assert_array_equal(ids, self.next_id + np.arange(count))
        self.note(ids, rows, groups)

    def some_ids(self, rng, count):
        return rng.permutation(np.union1d(rng.integers(3000, size=3), self.ids()))[:count]

    @rule(seed=SEEDS, count=COUNTS)
    def replace(self, seed, count):
        rng = np.random.default_rng(seed)
        ids = self.some_ids(rng, count)
        rows, groups = self.draw(rng, len(ids)), rng.integers(-1, 3, len(ids))
        np.testing.assert_array_equal(self.index.add(rows.astype("f8"), ids, groups=groups), ids)
        self.note(ids, rows, groups)

    @rule(seed=SEEDS, count=COUNTS)
    def remove(self, seed, count):
        ids = self.some_ids(np.random.default_rng(seed), count)
        assert self.index.remove(ids) == sum(self.rows.pop(id, None) is not None for id in ids)

    @rule(seed=SEEDS)
    def fail_to_add(self, seed):
        ids = self.some_ids(np.random.default_rng(seed), 3)
        rows = np.ones((len(ids), self.width))
        rows[-1, -1] = np.nan
        with pytest.raises(ValueError, match=f"row {len(ids) - 1} of vectors has NaN"):
            self.index.add(rows, ids, groups=0)

    @rule(how=st.sampled_from(["load", "mmap", "pickle", "to"]))
    def reopen(self, how):
        old = self.index
        if how == "pickle":
            self.index = pickle.loads(pickle.dumps(old))
        elif how == "to":
            self.index = old.to("cpu").to(self.device)
        else:
            old.save(self.path)
            mmap = how == "mmap" and self.device == "cpu"
            self.index = nm.load(self.path, mmap=mmap, device=self.device)
        assert type(self.index) is self.kind
        queries = self.draw(np.random.default_rng(0), 5)
        effort = {"ef": 12} if self.kind is nm.GraphIndex else {}
        assert_same_bits(*(each.search(queries, **effort) for each in (old, self.index)))

    def ids(self):
        return np.array(list(self.rows), np.int64)

    def data(self):
        return np.array(list(self.rows.values()), self.dtype).reshape(-1, self.width)

    def restrict(self, rng, count):
        ids, options = self.ids(), {}
        admitted = np.ones((count, len(ids)), bool)
        if rng.random() < 0.4:
            options["allow"] = self.some_ids(rng, rng.choice([0, 4, 100, 1000]))
            admitted &= np.isin(ids, options["allow"])
        if rng.random() < 0.4:
            options["group"] = rng.integers(-1, 4, count)
            admitted &= options["group"][:, None] == [self.groups[id] for id in self.rows]
        if rng.random() < 0.3:
            options["exclude"] = rng.choice(np.append(ids, -1), (count, 3))
            admitted &= (ids != options["exclude"][..., None]).all(1)
        return options, admitted

    @rule(seed=SEEDS, k=st.sampled_from([1, 10, 200]))
    def search(self, seed, k):
        rng = np.random.default_rng(seed)
        queries = self.draw(rng, 30)
        options, admitted = self.restrict(rng, len(queries))
        truth = (self.data(), self.ids(), queries, admitted, self.metric)
        if self.kind is nm.GraphIndex:
            assert recall_among(self.index.search(queries, k, ef=300, **options), *truth) > 0.95
            options["recall"] = 1
        else:
            options["path"] = rng.choice(["auto", "auto", "direct", "exhaustive"])
        assert_exact_among(self.index.search(queries, k, **options), *truth)

    @precondition(lambda self: 0 < len(self.rows) < 1000)
    @rule(seed=SEEDS)
    def search_among_themselves(self, seed):
        options, admitted = self.restrict(np.random.default_rng(seed), len(self.rows))
        np.fill_diagonal(admitted, False)
        result = self.index.search(None, 3, **options)
        assert_exact_among(result, self.data(), self.ids(), self.data(), admitted, self.metric)

    @precondition(lambda self: self.rows)
    @rule(seed=SEEDS)
    def within(self, seed):
        rng = np.random.default_rng(seed)
        queries = self.draw(rng, 8)
        options, admitted = self.restrict(rng, len(queries))
        every = self.index.search(queries, len(self.rows), **options)
        assert_exact_among(every, self.data(), self.ids(), queries, admitted, self.metric)
        radius = rng.choice(every.distances.ravel())
        inside = (every.distances <= radius) & (every.ids >= 0)
        expected = np.append(0, inside.sum(1).cumsum()), every.distances[inside], every.ids[inside]
        assert_same_bits(self.index.within(queries, radius, **options), expected)

    @invariant()
    def holds_what_the_dictionary_does(self):
        assert len(self.index) == len(self.rows)
        np.testing.assert_array_equal(self.index.ids, self.ids())
        np.testing.assert_array_equal(self.index.groups, [self.groups[id] for id in self.rows])
        assert_same_bits([self.index.get(self.ids())], [self.data()])
        assert all((id in self.index) == (id in self.rows) for id in list(self.groups)[::97])


@pytest.mark.long
def test_any_sequence_of_updates_agrees_with_a_dictionary(kind, device, tmp_path):
    run_state_machine_as_test(
        lambda: Machine(kind, device, tmp_path / "index"),
        settings=settings(QUICK, max_examples=40, stateful_step_count=25),
    )
