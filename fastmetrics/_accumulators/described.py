"""How accumulators and keys describe themselves in a saved file, and refusals of unknown ones."""

from typing import Any, ClassVar, NoReturn, TypeVar

from fastmetrics._accumulators.stored import Header

_TYPES: dict[str, type["Described"]] = {}  # by the names in files, which stay when classes move


class Described:
    """A subclass gives its name in files as `saved_as`, and the fields to save as `parameters`."""

    _saved_as: ClassVar[str]
    _parameters: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, saved_as: str = "", parameters: tuple[str, ...] = ()) -> None:
        super().__init_subclass__()
        cls._saved_as, cls._parameters = saved_as, parameters
        if saved_as:
            _TYPES[saved_as] = cls

    def describe(self) -> Header:
        """Return its type and parameters as plain JSON values."""
        if not self._saved_as:
            raise TypeError(f"{type(self).__name__} cannot be saved")
        return {"type": self._saved_as} | {n: _plain(getattr(self, n)) for n in self._parameters}


D = TypeVar("D", bound=Described)


def subclasses(base: type[D]) -> list[type[D]]:
    """Return those that files can name, in the order of their definition."""
    return [own for own in _TYPES.values() if issubclass(own, base)]


def _plain(value: Any) -> Any:
    if isinstance(value, Described):
        return value.describe()
    return list(value) if type(value) is tuple else value


def from_description(description: Header, base: type[D], what: str) -> D:
    """Undo `describe`, for a subclass of `base`."""
    if (found := _TYPES.get(description["type"])) is None or not issubclass(found, base):
        refuse_unknown(what, description["type"])

    def restored(value: Any) -> Any:
        if type(value) is dict:
            return from_description(value, base, what)
        return tuple(value) if type(value) is list else value

    return found(**{name: restored(description[name]) for name in found._parameters})


def refuse_unknown(what: str, name: Any) -> NoReturn:
    """Refuse a file rather than open part of it."""
    raise ValueError(f"it has the {what} {name!r:.80}, which only a newer fastmetrics may know")


def refuse_unknown_keys(stored: Any, known: Any, compare: bool = False, key: str = "") -> None:
    """Refuse whatever a header holds beyond the description of what was read from it."""
    if isinstance(stored, dict) and isinstance(known, dict):
        for name, value in stored.items():
            if name not in known:
                refuse_unknown("key", name)
            refuse_unknown_keys(value, known[name], compare, name)
    elif type(stored) is type(known) is list and stored and isinstance(stored[0], dict | list):
        if len(stored) != len(known):
            refuse_unknown(f"number of {key}", len(stored))
        for own, other in zip(stored, known, strict=True):
            refuse_unknown_keys(own, other, compare, key)
    elif compare and stored != known:
        refuse_unknown(key, stored)
