"""A scan's summary for a terminal, or as JSON."""

import textwrap
from datetime import UTC, datetime
from typing import Any

from evaluations.gate.outputs import printable
from evaluations.scan.summary import Issue, Summary
from toolguard_web.cli.base import counted
from toolguard_web.reports.figures import dollars, in_dollars, percent

_COUNTS = (
    "runs",
    "calls",
    "failed",
    "failed_tests",
    "not_executed",
    "unconfirmed",
    "not_understood",
    "answers",
    "unpriced",
)
_WASTES = {
    "failures_cost": "failed calls",
    "retries_cost": "retries",
    "loops_cost": "loops",
    "oversized_cost": "oversized results",
}
_YEAR_2001 = 10**18


def as_json(summary: Summary, bytes_read: int) -> dict[str, Any]:
    is_priced = summary.unpriced < summary.answers
    costs = {f"{name}_usd": in_dollars(getattr(summary, name) if is_priced else None) for name in ("cost", *_WASTES)}
    listed = {
        "issues": [_issue(issue) for issue in summary.top_issues()],
        "not_understood_in": summary.not_understood_in,
        "problems": summary.problems,
    }
    return {name: getattr(summary, name) for name in _COUNTS} | costs | {"bytes_read": bytes_read} | listed


def _issue(issue: Issue) -> dict[str, Any]:
    example = {
        name: getattr(issue.example, name) for name in ("file", "conversation_id", "call_id", "arguments", "message")
    }
    time = datetime.fromtimestamp(issue.example.time_ns / 1e9, UTC) if issue.example.time_ns > _YEAR_2001 else None
    own = {name: getattr(issue, name) for name in ("tool", "code", "title", "severity", "calls", "runs", "hint")}
    return own | {"cost_usd": in_dollars(issue.cost or None), "example": example | {"time": time and time.isoformat()}}


def as_text(summary: Summary, top: int, width: int) -> str:
    issues = summary.top_issues()
    lines = [*textwrap.wrap(_headline(summary), width), *textwrap.wrap(_cost(summary), width)]
    for number, issue in enumerate(issues[:top], 1):
        lines += ["", *issue_lines(issue, f"{number:>2}.", width)]
    if len(issues) > top:
        lines += ["", f"{counted(len(issues) - top, 'issue')} not shown. Use --top {len(issues)} or --open to see all."]
    if summary.not_understood:
        lines += ["", f"{counted(summary.not_understood, 'record')} could not be understood, so calls may be missing."]
        lines += [f"The first is in {printable(place)}." for place in summary.not_understood_in[:1]]
    return "\n".join(lines)


def issue_lines(issue: Issue, mark: str, width: int) -> list[str]:
    counts = f"{counted(issue.calls, 'call')} in {counted(issue.runs, 'run')}"
    counts += f", {dollars(issue.cost)}" if issue.cost else ""
    example, inside = issue.example, " " * (len(mark) + 1)
    said = "" if issue.title.rstrip("…").lower() in example.message.lower()[: len(issue.title) + 1] else example.message
    return [
        _cut(f"{mark} {issue.tool}: {issue.title}", width),
        f"{inside}{counts}",
        *(
            _cut(f"{inside}{name:<8}{text}", width)
            for name, text in (("Sent", example.arguments), ("Said", said))
            if text
        ),
        f"{inside}{'In':<8}{printable(example.file)}",
    ]


def _headline(summary: Summary) -> str:
    calls = f"{counted(summary.calls, 'tool call')} in {counted(summary.runs, 'run')}"
    # As on the pages, a failing test is no failure of the tool.
    tests = f" That leaves out {summary.failed_tests:,} whose test or build failed." * bool(summary.failed_tests)
    if failed := summary.failed - summary.failed_tests:
        return f"{failed:,} of {calls} failed ({percent(failed / summary.calls)}).{tests}"
    if summary.unconfirmed or summary.not_understood or summary.problems:
        return f"No failure was reported in {calls}, but not everything could be checked.{tests}"
    return (
        f"None of {calls} failed.{tests}" if summary.calls else f"No tool was called in {counted(summary.runs, 'run')}."
    )


def _cost(summary: Summary) -> str:
    if summary.unpriced == summary.answers:
        return "What the models cost is unknown."
    wasted = [f"{dollars(cost)} on {name}" for key, name in _WASTES.items() if (cost := getattr(summary, key))]
    text = f"At API prices the models cost {'at least ' * bool(summary.unpriced)}{dollars(summary.cost)}"
    return f"{text}, with {', '.join(wasted)}." if wasted else f"{text}."


def _cut(text: str, width: int) -> str:
    text = printable(text.replace("\n", " ").replace("\t", " "))
    return text if len(text) <= width else text[: width - 1] + "…"
