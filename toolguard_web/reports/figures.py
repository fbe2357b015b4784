"""Figures as pages and reports print them."""


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 < share < 1 else f"{share:.0%}"


def milliseconds(ms: float | None) -> str:
    if ms is None:
        return "–"
    if ms < 1:
        return "<1 ms"
    if ms >= 3 * 3_600_000:
        return f"{ms / 3_600_000:,.0f} h"
    return f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:.1f} s" if ms < 120_000 else f"{ms / 60_000:.0f} min"


def factor(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}×"


def dollars(micros: int | None) -> str:
    if micros is None:
        return "–"
    if 0 < micros < 500:
        return "<$0.001"
    return f"${micros / 10**6:,.{3 if 0 < micros < 99_500 else 2}f}"


def in_dollars(micros: int | None) -> float | None:
    return None if micros is None else micros / 10**6
