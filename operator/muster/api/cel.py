"""Device selectors, in CEL with Kubernetes' functions for quantities and versions."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from muster.api.devices import Attribute, Device
from muster.api.quantity import parse_quantity

# The library has no opaque types, so both travel as tagged bytes. Equal values have equal bytes, which gives `==`.
_QUANTITY, _VERSION = b"q", b"v"
_SEMVER = re.compile(r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([-.\w]+))?(?:\+[-.\w]+)?", re.ASCII)
MOST_COST, MOST_WORK = 5_000, 5_000_000
"""Steps for one device, and for all."""
_LOOKUP = re.compile(r"""(?:attributes|capacity)\s*\[\s*["']([^"']*)["']\s*\](?:\.\??(\w+)\b(?!\s*\())?""")


def _quantity(value: str | int | Fraction) -> bytes:
    return _QUANTITY + str(value if isinstance(value, Fraction) else parse_quantity(value)).encode()


def _version(text: str, normalise: bool = False) -> bytes:
    if normalise and (loose := re.fullmatch(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?([-+].*)?", text)):
        text = ".".join(str(int(each or 0)) for each in loose.groups()[:3]) + (loose[4] or "")
    if not _SEMVER.fullmatch(text):
        raise ValueError(f"{text!r:.64} is not a semantic version")
    return _VERSION + text.partition("+")[0].encode()


def _value(tagged: bytes | int) -> Any:
    """Something that sorts as Kubernetes compares it."""
    if isinstance(tagged, int):
        return tagged
    text = tagged[1:].decode()
    if tagged[:1] == _QUANTITY:
        return Fraction(text)
    numbers, _, pre = text.partition("-")
    parts = [(0, int(each), "") if each.isdecimal() else (1, 0, each) for each in pre.split(".")]
    return *map(int, numbers.split(".")), not pre, parts


def _compare(left: bytes, right: bytes | int) -> int:
    return int(_value(left) > _value(right)) - int(_value(left) < _value(right))


def _accepts(parse: Callable[..., object]) -> Callable[..., bool]:
    def test(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return test


@cache
def _environment() -> cel.Env:
    text, tagged, whole, flag = cel.Type.STRING, cel.Type.BYTES, cel.Type.INT, cel.Type.BOOL
    table: list[tuple[str, cel.Type, list[list[cel.Type]], Callable[..., object]]] = [
        ("quantity", tagged, [[text]], _quantity),
        ("isQuantity", flag, [[text]], _accepts(_quantity)),
        ("semver", tagged, [[text], [text, flag]], _version),
        ("isSemver", flag, [[text], [text, flag]], _accepts(_version)),
        ("compareTo", whole, [[tagged, tagged]], _compare),
        ("isGreaterThan", flag, [[tagged, tagged]], lambda a, b: _compare(a, b) > 0),
        ("isLessThan", flag, [[tagged, tagged]], lambda a, b: _compare(a, b) < 0),
        ("sign", whole, [[tagged]], lambda a: _compare(a, 0)),
        ("isInteger", flag, [[tagged]], lambda a: _value(a).denominator == 1),
        ("asInteger", whole, [[tagged]], lambda a: int(a[1:])),
        ("asApproximateFloat", cel.Type.DOUBLE, [[tagged]], lambda a: float(_value(a))),
        ("add", tagged, [[tagged, tagged], [tagged, whole]], lambda a, b: _quantity(_value(a) + _value(b))),
        ("sub", tagged, [[tagged, tagged], [tagged, whole]], lambda a, b: _quantity(_value(a) - _value(b))),
        ("major", whole, [[tagged]], lambda a: _value(a)[0]),
        ("minor", whole, [[tagged]], lambda a: _value(a)[1]),
        ("patch", whole, [[tagged]], lambda a: _value(a)[2]),
    ]
    functions = [
        cel.FunctionDecl(
            name,
            [
                cel.Overload(
                    f"{name}{index}", return_type=result, parameters=each, is_member=each[0] == tagged, impl=run
                )
                for index, each in enumerate(overloads)
            ],
        )
        for name, result, overloads, run in table
    ]
    extensions = [ext_bindings.ExtBindings(), ext_strings.ExtStrings(), ext_optional.ExtOptional()]
    return cel.NewEnv(variables={"device": cel.Type.DYN}, functions=functions, extensions=extensions)


def qualified(driver: str, name: str) -> tuple[str, str]:
    domain, _, local = name.rpartition("/")
    return domain or driver, local


def _plain(attribute: Attribute) -> object:
    if attribute.version is not None:
        return _version(attribute.version)
    return next((each for each in (attribute.integer, attribute.boolean) if each is not None), attribute.string)


def _cost(expression: str) -> int:
    """A rough bound on the steps for one device. The API server allows a million, which over a cluster's devices would
    take hours."""
    code = re.sub(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", "", expression)
    loops, deepest = list[bool](), 0
    for token in re.findall(r"\.\s*(?:all|exists|exists_one|map|filter)\s*\(|[()]", code):
        if token != ")":
            loops.append(token != "(")
            deepest = max(deepest, sum(loops))
        elif loops:
            loops.pop()
    longest = 32 * (1 + code.count("split") * len(expression) // 32) if deepest else 1
    items: int = max(longest, code.count(",") + 1) ** min(deepest, 4)
    return items + len(code) // 10


class Selector:
    def __init__(self, expression: str) -> None:
        self._program, self.unsupported = None, ""
        try:
            self._program = _environment().compile(expression)
        except RuntimeError as error:  # The API server has compiled it, so it uses a function that is missing here.
            self.unsupported = str(error).splitlines()[0].rpartition(": ")[2][:200]
        self._cost = _cost(expression)
        if self._cost > MOST_COST:
            self._program, self.unsupported = None, "its loops are too long or too deeply nested"
        self.error = ""
        """From the last device for which it failed. Such a device does not match."""
        lookups = _LOOKUP.findall(expression)
        self._domains = {domain for domain, _ in lookups}
        # Each GPU has its own UUID. If the expression only looks names up, devices differ for it in those alone.
        plain = len(lookups) == len(re.findall("attributes|capacity", expression)) and all(name for _, name in lookups)
        self._names = {name for _, name in lookups} if plain else None
        self._answers: dict[object, bool] = {}

    def _reads(self, name: str) -> bool:
        return self._names is None or name.rpartition("/")[2] in self._names

    def matches(self, driver: str, device: Device) -> bool:
        attributes = tuple(each for each in device.attributes.items() if self._reads(each[0]))
        capacity = tuple(each for each in device.capacity.items() if self._reads(each[0]))
        key = driver, attributes, capacity
        if key not in self._answers:
            if len(self._answers) * self._cost > MOST_WORK:
                self.error = "it is too costly to evaluate for so many distinct devices"
                return False
            self._answers[key] = self._evaluate(
                {
                    "driver": driver,
                    "attributes": self._by_domain(driver, {name: _plain(each) for name, each in attributes}),
                    "capacity": self._by_domain(driver, {name: _quantity(each.value) for name, each in capacity}),
                }
            )
        return self._answers[key]

    def _by_domain(self, driver: str, values: dict[str, object]) -> dict[str, dict[str, object]]:
        domains: dict[str, dict[str, object]] = {domain: {} for domain in self._domains}  # An unknown one is empty.
        for name, value in values.items():
            domain, local = qualified(driver, name)
            domains.setdefault(domain, {})[local] = value
        return domains

    def _evaluate(self, device: dict[str, object]) -> bool:
        if self._program is None:
            return False
        try:
            result = self._program.eval(data={"device": device | {"allowMultipleAllocations": False}})
        except RuntimeError as error:
            self.error = str(error)[:200]
            return False
        if result.type() != cel.Type.BOOL:
            self.error = str(result.value())[:200]
        return result.value() is True


compiled = lru_cache(maxsize=1024)(Selector)
