"""Which column of an input is which feature, by name or by position."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from loclin.columns.cells import listed, quoted
from loclin.columns.roles import ROLES
from loclin.columns.schema import Schema
from loclin.errors import DataError, hint
from loclin.io.source import Request

MAX_COLUMNS = 100_000
_FOR_TABLES = {"--weight": "sample_weight=", "--group": "groups="}
_IN_PYTHON = {"--date": "dates="}


class Roles(NamedTuple):
    """Positions in the input."""

    features: Sequence[int]
    target: int | None
    side: dict[str, int]  # by role


class Header:
    """The names of an input's columns. Without a header they are "1", "2" and so on."""

    def __init__(self, header: Sequence[str] | None, width: int, origin: str) -> None:
        check_width(width, origin)
        self.origin = origin
        self.named = header is not None
        self._exact: dict[str, int] = {}
        repeats: dict[str, int] = {}
        for position, given in enumerate(header or [""] * width):
            name = stem = given.strip() or str(position + 1)
            while name in self._exact:  # as pandas renames them, so that its frames match
                repeats[stem] = repeats.get(stem, 0) + 1
                name = f"{stem}.{repeats[stem]}"
            self._exact[name] = position
        self.names = tuple(self._exact)
        self._folded: dict[str, list[int]] = {}

    def find(self, name: str) -> int | None:
        """Find the column of that name or, failing that, the only one that differs in case."""
        if name in self._exact:
            return self._exact[name]
        if not self._folded:
            for position, column in enumerate(self.names):
                self._folded.setdefault(folded(column), []).append(position)
        alike = self._folded.get(folded(name), [])
        return alike[0] if len(alike) == 1 else None

    def position(self, name: str, option: str) -> int:
        """Find the column that an option names, or numbers from 1."""
        position = self.find(name)
        if position is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
            position = int(name) - 1
        if position is None:
            have = f"its columns are {listed(self.names)}"
            if not self.named:
                have = "it has no header" + hint(" (see --header)", in_memory="")
                have += f", so they are 1 to {len(self.names)}"
            problem = f"{quoted(name)} is none of {self.origin}'s columns; "
            in_python = _IN_PYTHON.get(option) or hint(option)
            raise DataError(hint(f"{option} ", in_python, _FOR_TABLES.get(option)) + problem + have)
        return position

    def for_training(self, request: Request, unused: Sequence[int], has_target: bool) -> Roles:
        """Take the named or the last column as the target, and all the others as features."""
        side = self._side(request.side)
        left_out = {*unused, *(self.position(name, "--ignore") for name in request.ignore)}
        left_out.update(side.values())
        used = [position for position in range(len(self.names)) if position not in left_out]
        target = used[-1] if used and has_target else None
        if request.target is not None:
            target = self.position(request.target, "--target")
        self._refuse_as_target(side, target)
        features = [position for position in used if position != target]
        if not features:
            beside = hint(" beside the target (see --delimiter)") if has_target else ""
            raise DataError(f"{self.origin} has no feature column" + beside)
        return Roles(features, target, side)

    def for_model(self, request: Request, unused: Sequence[int], has_target: bool) -> Roles:
        """Match a trained model's columns: by name where both sides have names."""
        schema = request.schema
        assert schema is not None
        wanted = has_target and request.need_target
        target = None
        if request.target is not None and (wanted or not self.named or not schema.named):
            target = self.position(request.target, "--target")
        by_name = self.named and schema.named
        asked = {role: name for role, name in request.side.items() if not ROLES[role].is_input}
        is_labelled = request.need_target  # in memory too, where the target is none of the columns
        side = self._side(asked if is_labelled or not by_name else {})
        if by_name:
            roles = self._by_name(schema, target, side)
        else:
            roles = self._by_position(request, target, side, unused, has_target)
        if wanted and roles.target is None:
            name = f" {quoted(schema.target)}" if schema.named and schema.target else ""
            raise DataError(f"{self.origin} has no target column{name}" + hint(" (see --target)"))
        target = roles.target if wanted else None
        side = {role: at for role, at in roles.side.items() if is_labelled or ROLES[role].is_input}
        self._refuse_as_target(side, target)
        return Roles(roles.features, target, side)

    def _side(self, names: dict[str, str]) -> dict[str, int]:
        return {role: self.position(name, f"--{role}") for role, name in names.items()}

    def _refuse_as_target(self, side: dict[str, int], target: int | None) -> None:
        for role, position in side.items():
            if position == target:
                raise DataError(f"{quoted(self.names[target])} cannot be both target and {role}")

    def _by_name(self, schema: Schema, target: int | None, side: dict[str, int]) -> Roles:
        found = {name: self.find(name) for name in schema.inputs}
        owners = {position: name for name, position in found.items()}
        absent = [name for name, at in found.items() if at is None or owners[at] != name]
        if absent:
            raise DataError(
                f"{self.origin} lacks the column{'s' * (len(absent) > 1)} {listed(absent)} "
                f"that the model was trained on; it has {listed(self.names)}"
            )
        usual = {role: self.find(name) for role, name in schema.side.items()}
        side = {role: at for role, at in usual.items() if at is not None} | side
        others = sorted(set(range(len(self.names))).difference(owners, side.values()))
        if target is None and schema.target is not None:
            target = self.find(schema.target)
        elif target is None and len(others) == 1:
            target = others[0]
        features = [at for name in schema.features if (at := found[name]) is not None]
        return Roles(features, None if target in owners else target, side)

    def _by_position(
        self,
        request: Request,
        target: int | None,
        side: dict[str, int],
        unused: Sequence[int],
        has_target: bool,
    ) -> Roles:
        schema, wanted = request.schema, has_target and request.need_target
        assert schema is not None
        left_out = {target, *(self.position(name, "--ignore") for name in request.ignore)}
        left_out.update(
            at for role, at in side.items() if schema.side.get(role) not in schema.inputs
        )
        given = [position for position in range(len(self.names)) if position not in left_out]
        used = sorted(set(given) - set(unused))
        if not schema.features:  # trained on sparse rows, which have no fixed width
            last_is_target = wanted and target is None and len(used) > 1
            return Roles(used[:-1], used[-1], side) if last_is_target else Roles(used, target, side)
        orders = _column_orders(schema, with_target=has_target and target is None)
        if wanted and target is None:
            orders.sort(key=lambda order: None not in order)
        # Without a header, a blank last column is an empty feature or a closing delimiter.
        matches = []
        for positions in (used,) if self.named else (given, used):
            if order := next((order for order in orders if len(order) == len(positions)), None):
                at = dict(zip(order, positions, strict=True))
                usual = {role: at[name] for role, name in schema.side.items() if name in at}
                features = [at[name] for name in schema.features]
                matches.append(Roles(features, at.get(None, target), usual | side))
        matches = [roles for roles in matches if not wanted or roles.target is not None] or matches
        if not matches:
            raise DataError(
                f"{self.origin} has {len(self.names)} columns, but the model was trained on "
                f"{len(schema.features)} features{' and an exposure' * bool(schema.exposure)}; "
                "without names on both sides, columns are matched by position"
            )
        if matches[0].features != matches[-1].features:
            raise DataError(
                f"the last column of {self.origin} is blank, so its columns could be matched "
                + hint("in two ways: pass --ignore ", "in two ways: pass ignore=")
                + hint(f"{len(self.names)} if it is no feature, and otherwise name the --target")
            )
        return matches[0]


def _column_orders(schema: Schema, with_target: bool) -> list[list[str | None]]:
    """List how a model's columns may be laid out, the likeliest first. None is the target."""
    trained = [None if name == schema.target else name for name in schema.header]
    trained = trained or list(schema.features)
    trained += [None] * (None not in trained)
    needed = {None, *schema.inputs}
    orders = []
    for order in (trained, [name for name in trained if name in needed]):
        orders += [order] * with_target + [[name for name in order if name is not None]]
    return orders


def folded(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def check_sparse_fits(schema: Schema, origin: str, width: int | None = None) -> None:
    """Refuse sparse rows for a model of a table, unless that was all numbers, and as wide."""
    if schema.exposure:
        raise DataError(f"{origin} is sparse, but the model needs a column of exposures")
    if not schema.is_all_numbers(len(schema.features)):
        raise DataError(f"{origin} is sparse, but the model was trained on text columns or dates")
    if schema.features and width not in (None, len(schema.features)):
        raise DataError(
            f"{origin} has {width} columns, but the model was trained on {len(schema.features)}"
        )


def check_width(width: int, origin: str) -> None:
    if width > MAX_COLUMNS:
        raise DataError(
            f"{origin} has more columns than the limit of {MAX_COLUMNS:,}; "
            "give wider data as LIBSVM or a sparse matrix"
        )
