"""What an object holds, as named parts. Unless its library has a view, that is what the object would pickle."""

import copyreg
import dataclasses
import pickle
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

from .arrays import library_of

PROTOCOL = 4  # The next one hands out buffers in place of bytes.
MAPPINGS = (dict, OrderedDict, defaultdict, Counter, MappingProxyType)

Part = tuple[str, str, Any]  # Its step in a path, its name for `ignore`, and its value.


@dataclasses.dataclass
class Parts:
    items: list[Part]
    type_name: str = ""
    is_ordered: bool = False


class File(NamedTuple):
    suffix: str
    contents: bytes


def name_of(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"


def named(attributes: Mapping[str, Any]) -> list[Part]:
    """The part without a name takes that of the whole."""
    return [(f".{name}" if name else "", name, item) for name, item in attributes.items()]


def _is_literal(key: Any) -> bool:
    if type(key) is tuple:
        return all(map(_is_literal, key))
    return key is None or type(key) in (str, bytes, int, bool, float)


def keyed(items: Iterable[tuple[Any, Any]]) -> list[Part]:
    """A key is a part as well, if its `repr` may not show all of it."""
    parts = []
    for key, item in items:
        parts.append((f"[{key!r}]", str(key), item))
        if not _is_literal(key):
            parts.append((f"[{key!r}] (key)", str(key), key))
    return parts


def _numbered(items: Iterable[Any], brackets: str = "[]") -> list[Part]:
    return [(f"{brackets[0]}{number}{brackets[1]}", "", item) for number, item in enumerate(items)]


def attributes_of(value: Any, but: Iterable[str] = ()) -> dict[str, Any]:
    """Those in its `__dict__` and its slots."""
    slots = copyreg._slotnames(type(value))  # type: ignore[attr-defined]
    found = {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in slots if hasattr(value, name)}}
    for name in but:
        found.pop(name, None)
    return found


def _pickled(value: Any) -> Parts:
    if isinstance(value, type):
        return Parts(named({"": name_of(value)}), "a class")
    if isinstance(value, FunctionType):
        pickle.dumps(value)  # It is refused unless its name leads to it.
        return Parts(named({"": name_of(value)}), "a function")
    if isinstance(value, ModuleType):
        return Parts(named({"": value.__name__}), "a module")
    if type(value) is object:
        raise TypeError("it has nothing but its identity")
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(PROTOCOL)
    if isinstance(recipe, str):
        return Parts(named({"": f"{getattr(value, '__module__', '')}.{recipe}"}), name_of(type(value)))
    padded: list[Any] = [*recipe, None, None, None]
    maker, arguments, state, items, pairs = padded[:5]
    if maker is copyreg.__newobj__:  # type: ignore[attr-defined]
        maker, *arguments = arguments
    parts = _numbered(arguments, "()") + ([] if maker is type(value) else [(" (maker)", "", maker)])
    if state is not None and not hasattr(value, "__setstate__") and isinstance(state, tuple):
        state = {**(state[0] or {}), **state[1]}  # The second has the slots.
    if type(state) is dict and all(type(name) is str for name in state):
        parts += named(state)
    elif state is not None:
        parts.append((" (state)", "", state))
    if items is not None:
        parts.append((" (items)", "", list(items)))
    return Parts(parts + keyed(pairs or ()), name_of(type(value)), isinstance(value, OrderedDict))


def parts_of(value: Any) -> Parts:
    kind = type(value)
    if kind in (list, tuple):
        return Parts(_numbered(value))
    if kind is OrderedDict:
        # The order of a state dict's tensors says nothing, and its `_metadata` has only the versions of classes.
        is_state = all(map(library_of, value.values()))
        return Parts(keyed(value.items()) + named(attributes_of(value, ["_metadata"])), is_ordered=not is_state)
    if kind in MAPPINGS:
        return Parts(keyed(value.items()))
    if kind in (set, frozenset):
        return Parts(keyed((member, True) for member in value), "a set")
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return Parts(named({**dict(zip(kind._fields, value, strict=True)), **attributes_of(value)}), name_of(kind))
    if dataclasses.is_dataclass(kind) and all(each is object or dataclasses.is_dataclass(each) for each in kind.mro()):
        return Parts(named(attributes_of(value)), name_of(kind))
    return _pickled(value)
