"""loclin info"""

from dataclasses import asdict

from loclin.cli import results
from loclin.cli.options import Json, ModelFile
from loclin.cli.terminal import show_json, show_table
from loclin.errors import for_command_line
from loclin.progress import printable


def info(model_file: ModelFile, json: Json = False) -> None:
    """Describe a model, and how its training went."""
    from loclin.model.file.storage import load, writers_version
    from loclin.scoring.evaluate import name_some

    model = load(model_file)
    schema, classes = model.encoder.schema, model.encoder.classes
    facts = results.describe(model) | {
        "target": schema.target,
        "features": len(model.encoder.keys),
        "bytes": model_file.stat().st_size,
        "loclin_version": writers_version(model_file),
    }
    notes = [for_command_line(note) for note in model.notes]
    if json:
        columns = dict(zip(schema.features, schema.kinds, strict=True))
        details = {"columns": columns, "classes": classes, "notes": notes}
        show_json(facts | details | {"settings": asdict(model.settings)})
        return
    facts["verdict"] = model.history.summary
    for name, labels in {"columns": schema.features, "classes": classes}.items():
        facts[name] = labels and f"{len(labels):,}: {name_some(labels)}"
    show_table([(name.replace("_", " "), fact) for name, fact in facts.items() if fact], left=2)
    print(printable("\n".join(["", *notes])))
