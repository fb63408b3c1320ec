import pytest

import loclin
from loclin.errors import ModelFileError
from loclin.model.file import storage
from loclin.training.online.own_file import OwnFile


def test_a_file_that_is_replaced_during_a_save_is_kept(tmp_path, monkeypatch):
    model = loclin.LinearClassifier().partial_fit([[0], [1]], ["a", "b"]).model_
    file, write = OwnFile(path := tmp_path / "model"), storage.save_file
    file.save(model)

    def write_while_replaced(*arguments, **options):
        path.write_text("theirs")
        write(*arguments, **options)

    monkeypatch.setattr(storage, "save_file", write_while_replaced)
    with pytest.raises(ModelFileError, match="has been replaced"):
        file.save(model)
    assert path.read_text() == "theirs"
    assert loclin.load(next(tmp_path.glob("model.learned-*[0-9]"))).model_.n_rows == 2

    monkeypatch.undo()
    path.unlink()
    file.save(model)
    assert loclin.load(path).model_.n_rows == 2
