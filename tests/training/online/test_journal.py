import pytest

import loclin
from loclin.errors import ModelFileError
from loclin.model.file import storage as file
from loclin.training.online.journal import Journal, recover


@pytest.fixture
def path(tmp_path):
    """A model of two rows, with three more in its journal."""
    journal = Journal(tmp_path / "model")
    journal.restart(loclin.LinearClassifier().partial_fit([[0], [1]], ["a", "b"]).model_)
    journal.append([[2], [3]], ["a", "c"])
    journal.append([[4]], ["b"])
    return tmp_path / "model"


def test_a_cut_last_record_is_left_out(path):
    log = path.with_name("model.journal")
    assert recover(path)[1] == 3
    log.write_bytes(log.read_bytes()[:-3])
    assert recover(path)[1] == 2


def test_a_damaged_record_is_refused(path):
    log = path.with_name("model.journal")
    log.write_bytes(log.read_bytes().replace(b'"c"', b'"d"'))
    with pytest.raises(ModelFileError, match="line 1, is damaged"):
        recover(path)


def test_death_between_saving_and_emptying_learns_nothing_twice(path):
    file.save(recover(path)[0], path)
    model, n_recovered = recover(path)
    assert (model.n_rows, n_recovered) == (5, 0)
