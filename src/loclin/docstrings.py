"""The text that several public docstrings share, so that each parameter is described once."""

import re
from textwrap import indent
from typing import TypeVar

T = TypeVar("T")

_MARKER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)


def documented(target: T) -> T:
    """Replace each line of the docstring that is a marker, such as {X}, with its shared text."""
    if target.__doc__:  # python -OO leaves none
        target.__doc__ = _MARKER.sub(lambda at: indent(_TEXTS[at[2]][1:], at[1]), target.__doc__)
    return target


_TEXTS = {
    "input_overview": """
The data needs no preparation: the model scales numbers, encodes categories, dates and free
text, and learns from missing values. `fit` takes tables, arrays and sparse matrices, and
files of any size through `loclin.scan`. `partial_fit` and `learn_one` learn from a stream.
Beside scikit-learn's methods, it has `explain`, `effects`, `evaluate`, `drift`, `to_onnx`
and `save`, whose file `loclin.load` reads.""",
    "local_overview": """
Each row is scored by the linear models of its nearest anchors, which are learned points
among the rows, blended with a linear term and boosted trees. Held-out rows decide the blend
and when to stop, and are then learned too. So no parameter needs setting, and those from
`solver` to `window` are only for studying the optimisation.""",
    "X_to_learn": """
X : table, array of shape (n_rows, n_columns), or source
    The rows, unprepared: a pandas, Polars or Arrow table, a dict of columns, a list of
    lists or dicts, an array, a SciPy sparse matrix, or files from `loclin.scan`. Columns
    may hold numbers, categories, dates, free text and missing values.""",
    "X": """
X : table, array of shape (n_rows, n_columns), or source
    The rows, in any form that `fit` takes. Named columns are matched by name, in any
    order or letter case, and extra ones are ignored. Others are matched by position.""",
    "y": """
y : array of shape (n_rows,) or str, default=None
    Each row's target, or the name of the column of `X` that holds it. Leave it out with
    `loclin.scan`, which has its own target.""",
    "sample_weight": """
sample_weight : array of shape (n_rows,) or str, default=None
    Each row's weight, or the name of the column of `X` that holds it. A row of weight 0
    is left out.""",
    "row": """
row : dict or list
    A dict by column name, a list in the columns' order, or a dict by sparse index such
    as ``{3: 0.5, 70000: 1}``. None is a missing value.""",
    "effect_columns": """
columns : list of str or int, default=None
    The columns to vary, by name or by position from 0. By default the `top` most
    important.""",
    "fitted": """
model : estimator
    A fitted loclin estimator.""",
    "curve_window": """
window : int, default=None
    The rows that each point averages, rounded to whole bins. Widen it to see a trend
    through noise. By default the estimator's `window`, or one that shows the trend.""",
    "ax": """
ax : matplotlib.axes.Axes, default=None
    Where to draw. By default, on a new figure.""",
    "columns": """
categorical : str, int or list of them, default=()
    Columns to read as categories, even if they hold numbers, as postcodes do. Here and
    below, a column is given by its name, or else by its number from 1.
text : str, int or list of them, default=()
    Columns to read as free text, and so to split into words. Columns of many different
    phrases are recognised without it.
ignore : str, int or list of them, default=()
    Columns to leave out.
dates : dict, default=None
    By column, a `strptime` format such as "%d/%b/%Y", or the unit of numbers that count
    from 1970: "s", "ms", "us", "ns" or "D". Common spellings of dates need none.
missing : str, float or list of them, default=()
    Words or numbers, such as -999, that stand for a missing value in any column and in
    the target. Blanks, "NA", "?" and the like need not be named.""",
    "local_model": """
effort : {"fast", "balanced", "best"}, default="balanced"
    Trades training time against accuracy.
n_anchors : int, default=None
    How many local linear models there are in each of the sets that are averaged. None
    adds them for as long as held-out rows gain.
n_neighbors : int, default=None
    How many of the nearest anchors score a row. None is 8, 10 or 16, by `effort`.
extrapolate : bool, default=False
    Continue trends beyond a column's training range, and do without the trees, which
    cannot. By default each number is held within that range, so that a typo cannot send
    a prediction far.""",
    "fit_intercept": """
fit_intercept : bool, default=True
    Learn an intercept. It is not penalised.""",
    "class_loss": """
loss : {"log", "squared_hinge", "hinge"}, default="log"
    "log" is the loss of logistic regression, and gives the best probabilities. The hinge
    losses give a support vector machine.""",
    "class_weight": """
class_weight : "balanced" or dict, default=None
    A weight for each label, which multiplies that of its rows. "balanced" gives all
    classes the same total weight. Probabilities then lean toward the heavier classes.""",
    "value_loss": """
loss : {"squared", "huber", "poisson", "gamma", "tweedie", "quantile"}, default="squared"
    "squared" predicts the mean, and "huber" a mean in which outliers count less.
    "poisson" is for counts, "gamma" for positive amounts and "tweedie" for amounts that
    are often zero: these three have a log link, so predictions are positive and effects
    multiply. "quantile" predicts a quantile.
power : float, default=1.5
    The power of the "tweedie" loss, between 1 and 2.
quantile : float, default=0.5
    The quantile that the "quantile" loss predicts, between 0 and 1.
exposure : str, default=None
    A column, such as the years insured, that multiplies the prediction and is no feature:
    its name, or without names its number from 1 as text. It needs a loss with a log link,
    and a positive value in every row.""",
    "online": """
monotonic_cst : dict or list, default=None
    1 for a numeric column that must never lower the prediction as it rises, -1 for one
    that must never raise it, and 0 for neither: by column name, or in a list with an
    entry for each column. It works for regression, and for the probability of the second
    of two classes.
track_drift : bool, default=False
    Let recent rows count most in `partial_fit` and `learn_one`, for a truth that changes
    over time. By default new rows add to what is known.""",
    "validation": """
validation : {"random", "last"}, default="random"
    Which rows are held out to decide when to stop: random ones, or the latest, which
    suits a model that will predict later rows. Without dates or `time`, the last rows
    count as the latest. See also `early_stopping`.
time : str or int, default=None
    The column of dates or numbers that orders the rows, for ``validation="last"`` and to
    tell which rows lie in the future. By default the date column. Among several, the
    forecast picks one, and ``validation="last"`` asks for it.
time_limit : float, default=None
    Shorten the fit so that it ends within so many seconds. Reading the rows is never cut
    short, and a shortened fit is not repeatable.
random_state : int, RandomState or None, default=0
    One seed gives one model, at any `n_jobs`. None draws a seed.""",
    "local_solver": """
solver : {"auto", "adagrad", "sgd", "minibatch", "gd", "lbfgs"}, default="auto"
    "auto" and "adagrad" train the model described above. The others solve a convex
    problem on fixed k-means anchors, without trees, and are less accurate.""",
    "convex_solver": """
solver : {"auto", "adagrad", "sgd", "minibatch", "gd", "lbfgs"}, default="auto"
    "lbfgs" reaches the optimum of a smooth loss. "adagrad" and "sgd" step on one row at
    a time, "minibatch" on `batch_size` rows and "gd" on all. "auto" takes "lbfgs" unless
    the loss, the size of the data or another parameter calls for a stochastic solver.""",
    "standardize": """
standardize : bool, default=True
    Scale the columns inside the model, so that their units do not matter.""",
    "descent": """
alpha : float, default=None
    The L2 strength: the mean loss is penalised by ``alpha / 2`` times the sum of the
    squared weights. None chooses it from the data.
learning_rate : "auto", float or InverseTime, default="auto"
    The size of a step: found from the data, constant, or decaying as
    ``loclin.InverseTime(c1, c2)``. "lbfgs" takes only "auto".
batch_size : int, default=None
    The rows in a step of the "minibatch" solver. None is 32.
max_iter : int, default=None
    The most passes over the rows, not counting the first read. None chooses from the
    solver and the number of rows.
tol : "auto", float or None, default="auto"
    Stop when further passes lower the loss by less than this share of it. None runs all
    passes.
early_stopping : bool, default=False
    Hold a tenth of the rows out, and stop when their loss no longer falls. With "auto" or
    "adagrad", `LocallyLinearClassifier` and `LocallyLinearRegressor` always hold rows out.
shuffle : bool, default=True
    Shuffle the rows across the whole input. False learns them in their order.
window : int, default=None
    The rows in each point of the loss curve in `history_`. None chooses a width that
    shows the trend.""",
    "machine": """
n_jobs : int, default=None
    The number of threads. None and -1 use all cores, within a container's quota or a
    joblib worker's share, and -2 all but one.
memory : str or int, default="1GB"
    The memory that a fit may take, as a size such as "600MB" or in bytes. Rows that do
    not fit go to disk.
temp_dir : str, default=None
    The folder for those rows. By default the system's temporary folder.
cluster : str or distributed.Client, default=None
    Train on Dask: "local", a scheduler's address, or a client. It needs the `dask` extra.
verbose : int, default=0
    With 1, `fit` shows a progress bar, what was inferred about the columns and the
    verdict on convergence, on standard error.""",
    "classes_": """
classes_ : ndarray of shape (n_classes,)
    The labels, in the order of the columns of `predict_proba`. A fit sorts them.""",
    "coef_text": """
A weight for each column in its own units, whatever scaling was used inside, and 0 for
categories, text or an exposure. A column of vectors has a weight for each of its numbers.
The array is sparse if indices run into the hundreds of millions.""",
    "category_coef_": """
category_coef_ : dict
    What each category or missing number adds to the score, under a name such as
    "city=Oslo" or "age is missing". Words are not listed.""",
    "attributes": """
n_features_in_ : int
    The number of columns that `predict` needs.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if the training columns had names.
feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share in how far the columns move the score. The shares sum to 1.
notes_ : list of str
    What was inferred about the training rows. A note that may cost you something, such
    as a column that was left out, is also given as a `loclin.errors.DataWarning`.
history_ : History
    The loss curve and the verdict on convergence. `loclin.plot.convergence` draws it.
n_iter_ : int
    The passes over the rows that training took.""",
}
