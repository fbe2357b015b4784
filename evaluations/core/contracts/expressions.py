"""Rules in CEL, with one kind of number, and with a cost that is known before they run."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any

import re2

from evaluations.core.contracts import cel_tree, rule_text
from evaluations.core.contracts.cel_tree import Expr, call
from evaluations.core.contracts.rule_data import EXACT, MOST_STEPS, Cost
from evaluations.core.words import nearest

LONGEST = 2000


class BadRule(ValueError):
    pass


class CannotJudge(Exception):
    pass


class WrongData(CannotJudge):
    """The rule ran, and met a missing field or a value of another type."""


def _round(value: float, digits: float = 0) -> float:
    """Halves go away from zero, as on a till."""
    scale = 10.0 ** int(max(-12, min(digits, 12)))
    return math.copysign(math.floor(abs(value) * scale + 0.5 + 1e-9) / scale, value)


def _date(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


_NUMBER, _TEXT, _TRUTH, _TIME = "DOUBLE", "STRING", "BOOL", "TIMESTAMP"  # members of cel.Type
_OURS: dict[str, tuple[str, Callable[..., Any], list[list[str]]]] = {
    "approx": (
        _TRUTH,
        lambda one, other, within=0.005: abs(one - other) <= within + 1e-9,
        [[_NUMBER] * 2, [_NUMBER] * 3],
    ),
    "abs": (_NUMBER, abs, [[_NUMBER]]),
    "min": (_NUMBER, min, [[_NUMBER] * 2]),
    "max": (_NUMBER, max, [[_NUMBER] * 2]),
    "round": (_NUMBER, _round, [[_NUMBER], [_NUMBER] * 2]),
    "ceil": (_NUMBER, lambda value: float(math.ceil(value)), [[_NUMBER]]),
    "floor": (_NUMBER, lambda value: float(math.floor(value)), [[_NUMBER]]),
    "remainder": (_NUMBER, math.fmod, [[_NUMBER] * 2]),
    "quotient": (_NUMBER, lambda one, other: one / other, [[_NUMBER] * 2]),
    "lower": (_TEXT, str.lower, [[_TEXT]]),
    "text_matches": (_TRUTH, rule_text.matches, [[_TEXT] * 2]),
    "text_contains": (_TRUTH, lambda text, part: part in text, [[_TEXT] * 2]),  # CEL's is quadratic
    "date": (_TIME, _date, [[_TEXT]]),
}
_GIVE_INTEGERS = {
    *("size", "int", "uint", "getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
}
_KNOWN = {
    *_OURS,
    *_GIVE_INTEGERS,
    *("sum", "double", "string", "bool", "dyn", "type", "timestamp", "duration"),
    *("contains", "startsWith", "endsWith", "matches"),
}
_TYPE_NAMES = {"double", "string", "bool", "list", "map", "null_type"}
_OPERATORS = {"_%_": "remainder", "_/_": "quotient"}  # so that dividing by zero is an error, not infinity
_BUILDS_TOO_MUCH = "map() may pick a field or work out a number, but not make a list or a map"
_GIVE_NO_ANSWER = {"_+_", "_-_", "_*_", "-_", "quotient", "remainder", "double", "abs", "round", "min", "max"}


@functools.cache
def _cel() -> Any:
    """cel-expr-python's module; see hatch_build.py. It takes 4 MiB in each process, so it waits for the first rule."""
    from toolguard_assets import cel

    return cel


@functools.cache
def _environment() -> Any:
    cel = _cel()

    def overload(name: str, gives: str, takes: list[str], run: Callable[..., Any]) -> Any:
        result, *parameters = (getattr(cel.Type, kind) for kind in (gives, *takes))
        return cel.Overload(f"{name}_{len(takes)}", result, parameters, impl=run)

    return cel.NewEnv(
        functions=[
            cel.FunctionDecl(name, [overload(name, gives, takes, run) for takes in forms])
            for name, (gives, run, forms) in _OURS.items()
        ]
    )


class Expression:
    """Raises BadRule. `variables` are the names that it may use."""

    def __init__(self, text: str, variables: tuple[str, ...]) -> None:
        self.text = text
        self.uses: set[str] = set()
        self.tools: set[str] = set()  # those that it reads from `calls`
        self.keys: set[str] = {""}
        self.paths: dict[str, tuple[str, ...]] = {}  # the plain fields that it reads, by how it writes them
        self._allowed = variables
        if len(text) > LONGEST:
            raise BadRule(f"a rule may be {LONGEST:,} characters long at most")
        try:
            tree = cel_tree.read(_environment().compile(text, disable_check=True).serialize())
            self.tree = deepcopy(tree)  # as it was written
            self.cost = Cost(tree)
            self._rewrite(tree, (), building=False)
            self._program = _environment().deserialize(cel_tree.write(tree))
        except BadRule:
            raise
        except Exception as error:  # the library raises RuntimeError, and protobuf its own for deep nesting
            raise BadRule(_syntax_error(text, str(error))) from None
        if tree.call.function in _GIVE_NO_ANSWER or tree.HasField("list") or not self.uses:
            raise BadRule("a rule must say something true or false about the call, as in `args.quantity <= 500`")

    def _rewrite(self, node: Any, loops: tuple[str, ...], building: bool) -> None:
        """`building` is true inside what map() makes, where doubling a value at each step would exhaust memory."""
        if path := cel_tree.path(node):
            self._note(path, loops)
        elif node.HasField("constant"):
            self.keys.add(node.constant.text)
            for kind in ("integer", "unsigned"):
                if node.constant.HasField(kind) and abs(number := getattr(node.constant, kind)) <= EXACT:
                    node.constant.ClearField(kind)
                    node.constant.double = number
        elif node.HasField("loop"):
            self._rewrite_loop(node.loop, loops, building)
        elif node.HasField("call"):
            self._rewrite_call(node, loops, building)
        else:
            if building and not node.HasField("select"):
                raise BadRule(_BUILDS_TOO_MUCH)
            self.keys.add(node.select.field)
            if not node.HasField("select") and any(part.loop.start.HasField("list") for part in cel_tree.walk(node)):
                raise BadRule("map() and filter() cannot stand inside a list or a map")
            for child in cel_tree.children(node):
                self._rewrite(child, loops, building)

    def _note(self, path: tuple[str, ...], loops: tuple[str, ...]) -> None:
        root = path[0]
        self.keys.update(path[1:])
        if root.startswith("@") or root in _TYPE_NAMES or root in loops:
            return
        if root not in self._allowed:
            guess = nearest(root, self._allowed) or (f"args.{root}" if "args" in self._allowed else "calls.TOOL")
            raise BadRule(f"`{root}` is not known here; did you mean `{guess}`? Text goes in quotes")
        if root == "calls" and len(path) < 2:
            raise BadRule("name the tool, as in `calls.create_order` or `calls['create-order']`")
        self.uses.add(root)
        if root == "calls":
            self.tools.add(path[1])
        elif len(path) > 1:
            self.paths[".".join(path)] = path

    def _rewrite_loop(self, loop: Any, loops: tuple[str, ...], building: bool) -> None:
        if building and loop.start.HasField("list"):
            raise BadRule(_BUILDS_TOO_MUCH)
        inside = (*loops, loop.variable)
        self._rewrite(loop.range, loops, building=False)
        if not loop.start.HasField("list"):
            for part in (loop.start, loop.step, loop.result):
                self._rewrite(part, inside, building=False)
            return
        step = loop.step
        if step.call.function == "_?_:_":
            self._rewrite(step.call.args[0], inside, building=False)
            step = step.call.args[1]
        self._rewrite(step.call.args[1].list.elements[0], inside, building=True)

    def _rewrite_call(self, node: Any, loops: tuple[str, ...], building: bool) -> None:
        name = node.call.function
        if name[0].isalpha() and name not in _KNOWN:
            guess = nearest(name, sorted(_KNOWN)) or {"len": "size", "count": "size"}.get(name)
            raise BadRule(f"there is no function `{name}`" + (f"; did you mean `{guess}`?" if guess else ""))
        parts = cel_tree.children(node)
        if name in _OURS or name == "sum":
            counts = [len(takes) for takes in _OURS[name][2]] if name in _OURS else [1]
            if len(parts) not in counts:
                raise BadRule(f"`{name}` takes {' or '.join(map(str, counts))} values, not {len(parts)}")
        for index, part in enumerate(parts):
            self._rewrite(part, loops, building and (name in ("dyn", "_[_]") or (name == "_?_:_" and index > 0)))
        if name == "_+_" and building:
            node.CopyFrom(_add_numbers(*parts))
        elif name in ("matches", "contains", "text_matches") and len(parts) == 2:
            if name != "contains":
                _check_pattern(parts[1])
            node.CopyFrom(call("text_contains" if name == "contains" else "text_matches", *parts))
        elif name == "sum":
            node.CopyFrom(_sum(parts[0]))
        elif name in _OPERATORS or name in _OURS:
            node.CopyFrom(call(_OPERATORS.get(name, name), *parts))
        elif name in _GIVE_INTEGERS:
            node.CopyFrom(call("double", node))

    def holds(self, variables: Mapping[str, Any]) -> bool:
        """Raises CannotJudge. The library returns most errors as values, which are truthy."""
        rule_text.work.set(0)
        try:
            answer = self._program.eval(data=variables)
        except RuntimeError as error:
            raise WrongData(_runtime_error(str(error))) from None
        if answer.type() == _cel().Type.BOOL:
            return bool(answer.plain_value())
        failed = answer.type() == _cel().Type.ERROR
        raise WrongData(_runtime_error(answer.plain_value()) if failed else "it gives neither true nor false")


def _check_pattern(node: Any) -> None:
    if not node.constant.HasField("text"):
        raise BadRule("write the pattern of matches() in the rule itself, in quotes")
    try:
        rule_text.compiled(node.constant.text)
    except re2.error:
        raise BadRule("its pattern is not RE2, which has no look-around or back-references, or is too large") from None


def _add_numbers(one: Any, other: Any) -> Any:
    """Unlike +, this joins no strings or lists."""
    return call("_-_", one, call("-_", other))


def _sum(numbers: Any) -> Any:
    total, item = Expr(ident={"name": "@sum"}), Expr(ident={"name": "@item"})
    zero = Expr(constant={"double": 0})
    loop = {"variable": "@item", "range": numbers, "total": "@sum", "start": zero, "result": total}
    return Expr(loop=loop | {"condition": call("_==_", zero, zero), "step": _add_numbers(total, item)})


def _syntax_error(text: str, message: str) -> str:
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", "", text)
    for pattern, advice in (
        (r"\b(and|or|not|AND|OR|NOT)\b", "write && for and, || for or, and ! for not"),
        (r"(?<![=!<>])=(?!=)", "write == to compare"),
        (r"[“”‘’]", "use straight quotes"),
        (r"\.[^\x00-\x7f]", "put a name that is not in Latin letters in brackets, as in args['数量']"),
    ):
        if re.search(pattern, bare):
            return f"it cannot be read; {advice}"
    if found := re.search(r"<input>:\d+:(\d+): (?:Syntax error: )?([^\n]*)", message):
        cause = "it stops short" if "<EOF>" in found[2][:30] else found[2][:120]
        return f"it cannot be read at character {found[1]}: {cause}"
    return "it cannot be read, or is nested too deeply"


def _runtime_error(message: str) -> str:
    if found := re.search(r'Key not found in map : "?([^"]*)', message):
        return f"there is no field `{found[1][:60]}`"
    for sign, cause in (
        ("overload", "a value is not of the type that it needs, or is null"),
        ("Iteration", f"it takes more than {MOST_STEPS:,} steps"),
        ("ndex", "a list is shorter than it expects"),
        ("by zero", "it divides by zero"),
    ):
        if sign in message:
            return cause
    return message.partition(": ")[2].partition("\n")[0][:200] or message[:200]
