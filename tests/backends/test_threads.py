import numpy as np
import pytest

from loclin.backends.base import reduce_in_tree
from loclin.backends.threads import ThreadPartitions
from loclin.dataset.budget import Budget


def scaled_sums(partition, factor):
    return factor * partition.sum(0), len(partition)


@pytest.fixture
def parts():
    rng = np.random.default_rng(0)
    return [rng.normal(size=(20, 3)) * 10.0 ** rng.integers(-8, 8) for _ in range(13)]


def test_sums_are_right_and_round_alike_at_any_thread_count(parts):
    sums = [ThreadPartitions(parts, threads).sum(scaled_sums, 2.0) for threads in (1, 2, 5)]
    np.testing.assert_allclose(sums[0][0], 2 * np.concatenate(parts).sum(0))
    assert sums[0][1] == 260
    assert all(np.array_equal(total, sums[0][0]) for total, _ in sums)


def test_the_tree_is_balanced_and_keeps_the_order():
    assert reduce_in_tree(lambda a, b: f"({a}{b})", "abcdefg") == "(((ab)(cd))((ef)g))"


def test_stream_follows_the_order(parts):
    streamed = ThreadPartitions(parts, 2).stream([4, 0, 9])
    assert [id(part) for part in streamed] == [id(parts[index]) for index in (4, 0, 9)]


@pytest.mark.parametrize(("room", "calls"), [(17, 13), (11, 18), (5, 26)])
def test_mapped_results_are_kept_only_while_they_fit(parts, room, calls):
    made = []

    def negate(part):
        made.append(1)
        return -part

    mapped = ThreadPartitions(parts, 2, Budget(room * parts[0].nbytes)).map(negate)
    first, second = (mapped.sum(scaled_sums, 1.0)[0] for _ in range(2))
    np.testing.assert_allclose(first, -np.concatenate(parts).sum(0))
    assert np.array_equal(first, second)
    assert len(made) == calls


def test_on_a_tour_every_task_sees_each_partition_in_turn():
    tour = ThreadPartitions("abcd", 2).tour([2, 0, 3, 1])
    tasks = ["".join, lambda held: "".join(held).upper()]
    assert tour(3, tasks) == [["cad"], ["CAD"]]
    assert tour(1, tasks) == [["b"], ["B"]]
