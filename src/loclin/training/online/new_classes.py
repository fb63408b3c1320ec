"""Telling a new class from labels that are spelled anew, or come from the wrong column."""

from collections.abc import Collection, Iterable

from loclin.columns.cells import listed, quoted
from loclin.errors import DataError, hint
from loclin.preprocessing.labels import Label

_MOST_NEW = 10  # at once


class StrangeLabelsError(DataError):
    """Learning such labels would ruin the model."""

    taints_earlier_rows = False  # of the same input, which were learned before it showed


def refuse_strange(
    labels: Iterable[Label], classes: Collection[Label], welcome: Collection[Label] = ()
) -> None:
    """Labels are spelled as the classes are. Welcome ones count as known."""
    distinct = dict.fromkeys(labels)
    new = [label for label in distinct if label not in classes and label not in welcome]
    if len(new) > _MOST_NEW:
        problem = f"More than {_MOST_NEW} labels are new to the model"
    elif len(new) == len(distinct) > 1:
        problem = "None of these labels is known to the model"
    else:
        return
    raise StrangeLabelsError(
        f"{problem}: {listed([*map(str, new)], 5)}. Its classes are "
        f"{listed([*map(str, classes)], 5)}. Check the target's column and spelling; "
        + hint("to add them as classes, give --new-classes.", "to add them, name them in classes=.")
    )


def announcements(new_classes: Iterable[Label]) -> list[str]:
    return [f"New class: {quoted(label)}." for label in new_classes]
