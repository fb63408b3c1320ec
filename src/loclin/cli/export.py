"""loclin export"""

from pathlib import Path
from typing import Annotated

from loclin.cli import results
from loclin.cli.options import ModelFile, option
from loclin.errors import SettingsError
from loclin.progress import say


def export(
    model_file: ModelFile,
    output: Annotated[Path, option("--output -o FILE.onnx", "Where to write the graph.")],
) -> None:
    """Write a model as ONNX, to run it without loclin.

    For example: loclin export churn.loclin -o churn.onnx
    """
    if output.suffix.lower() != ".onnx":  # which also keeps a slip from replacing data or a model
        raise SettingsError(f"cannot write {output}: its name must end in .onnx")

    from loclin.columns.cells import listed
    from loclin.export.to_onnx import to_onnx
    from loclin.model.file.atomic import replacing
    from loclin.model.file.storage import load

    model = load(model_file)
    results.refuse_overwriting(output, [model_file])
    with replacing(output) as draft:
        exported = to_onnx(model)
        draft.write_bytes(exported.SerializeToString())
    say(f"Saved {output}; inputs: {listed([each.name for each in exported.graph.input])}.")
