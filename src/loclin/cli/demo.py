"""loclin demo"""

from loclin.cli import results
from loclin.cli.terminal import working
from loclin.progress import say
from loclin.settings import Resources, Settings


def demo() -> None:
    """Train on handwritten digits, beside a linear baseline."""
    from sklearn.datasets import load_digits

    from loclin.cli.comparison import try_ours
    from loclin.io.memory.in_memory import as_source

    X, y = load_digits(return_X_y=True)
    train, test = as_source(X[::2], y[::2]), as_source(X[1::2], y[1::2])
    say(f"Handwritten digits of 8 x 8 pixels: {train.n_rows} to train on, {test.n_rows} to test.")
    models = {"linear baseline": Settings(kind="linear"), "locally linear": Settings()}
    trials = []
    with working() as progress:
        for name, settings in models.items():
            progress(name, None)
            trials.append(try_ours(name, settings, train, test, Resources()))
    results.show_trials(trials, "accuracy")
    say("Now with your own rows: loclin train rows.csv -o rows.loclin")
