"""The time and the queries of every page and API list, on the project that benchmarks.large filled.

TOOLGUARD_DATA_DIR=FOLDER python -m benchmarks.pages [--repeat N] [--only PATTERN] [--sql]

It follows the pages' own links, once for each kind of address, and tries the main pages under each kind of filter.
A part that a page loads later counts as an address of its own. Requests go through Django's whole stack in this
process, without HTTP.
"""

import argparse
import html
import math
import os
import re
import statistics
import time
from collections import deque
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import django

FILTERS = ("range=all", "range=24h", "range=1h", "environment=staging", "release=1.4.2", "model=simulated-2")
FILTERED = ("", "issues", "tools", "models", "runs", "calls", "retries", "lineage", "scores", "calibration", "guard")
SEARCHES = (
    "calls?q=Northgate",
    "calls?q=nowhere-to-be-found",
    "runs?q=nowhere-to-be-found",
    "runs?q=TEA",
    "calls?q=PO-20011",
)
MIXES = (
    *(f"calls?metered=..&{one}" for one in ("range=1h", "range=7d", "status=error", "finding=contract")),
    *(f"runs?tool=get_stock&{one}" for one in ("model=simulated-2", "agent=buying-agent")),
)
ROUTES = (
    *("status", "usage", "tools", "issues", "regressions", "retries", "flows", "scores", "layers", "calibration"),
    *("calls", "calls?status=error", "calls?finding=contract.window", "calls?tool=none", "calls?model=simulated-1"),
)
# Their values choose another view of a page, not another row.
_CHOICES = {"is", "by", "show", "status", "state", "source", "measure"}
# Every link carries these on, so they are not followed. FILTERS and MIXES try them.
_CARRIED = {"range", "from", "to", "environment", "release", "model"}
# A user or an item of metadata has no rollups, so its pages take as long as it has calls. Time those by their address.
_TAGGED = re.compile(r"[?&](user_id|tag|prompt_version|metadata\.[^=]+)=")
_NOT_PAGES = re.compile(r"export|download|\.(csv|jsonl?|ya?ml|js|xlsx|pdf)\b|format=|signout|/static/|/delete/")
_LOADED_LATER = re.compile(r'id="(\w+)" hx-get="[^"]*" hx-trigger="load"')
_LINK = re.compile(r'(?:href="|"link": ?")(/(?:p|admin)/[^"#]*|\?[^"#]*)')


@dataclass(frozen=True)
class Timing:
    address: str
    ms: list[float]
    queries: int

    @property
    def is_search(self) -> bool:
        return "q" in dict(parse_qsl(urlsplit(self.address).query))

    @property
    def p95(self) -> float:
        return sorted(self.ms)[math.ceil(0.95 * len(self.ms)) - 1]


def kind_of(address: str) -> tuple[Any, ...]:
    from django.urls import resolve

    parts = urlsplit(address)
    given = {(key, value if key in _CHOICES else "") for key, value in parse_qsl(parts.query) if key not in _CARRIED}
    return resolve(parts.path).route, frozenset(given)


def measure(client: Any, address: str, options: argparse.Namespace) -> tuple[Timing, str]:
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    path, _, part = address.partition("#")
    headers = {"HX-Target": part} if part else {}
    with CaptureQueriesContext(connection) as queries:
        response = client.get(path, headers=headers)
    assert response.status_code in (200, 302), (address, response.status_code)
    captured, times = list(queries), []
    for _ in range(options.repeat if re.search(options.only, address) else 0):
        start = options.clock()
        client.get(path, headers=headers)
        times.append(1000 * (options.clock() - start))
    timing = Timing(address, times, len(captured))
    if times:
        print(f"{timing.p95:7.0f} ms {timing.queries:4} queries  {address}", flush=True)
        for query in captured if options.sql else ():
            if float(query["time"]) > 0.1:
                print(
                    f"{'':12}{query['time']} s: {re.sub('SELECT .{200,}? FROM', 'SELECT … FROM', query['sql'])[:700]}"
                )
    return timing, "" if response.streaming else response.content.decode(errors="replace")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--only", default="", help="time only the addresses that match")
    parser.add_argument("--links", type=int, default=math.inf, help="follow only so many, the nearest first")
    parser.add_argument("--sql", action="store_true", help="show the slow queries")
    parser.add_argument("--cpu", dest="clock", action="store_const", const=time.process_time, default=time.perf_counter)
    parser.add_argument("addresses", nargs="*", help="within the project; only these are fetched")
    options = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "toolguard_web.settings")
    django.setup()
    from django.contrib.auth.models import User
    from django.test import Client

    from ingestion.projects import access
    from toolguard_web.demo.project import demo_project
    from toolguard_web.server import memory

    project = demo_project()
    client = Client(headers={"Authorization": f"Bearer {access.create_key(project, 'benchmark')}"})
    client.force_login(User.objects.filter(is_superuser=True)[0])
    home = f"/p/{project.slug}/"
    client.get(home)
    memory.collect_rarely()  # as the server does
    fixed = [home + path for path in (*SEARCHES, *MIXES, *(f"{page}?{one}" for page in FILTERED for one in FILTERS))]
    fixed += [f"/api/v1/{route}" for route in ROUTES]
    waiting, seen, timings = deque([] if options.addresses else [home]), {kind_of(home)}, []
    while waiting and len(timings) < options.links:
        timing, body = measure(client, address := waiting.popleft(), options)
        timings.append(timing)
        timings += [measure(client, f"{address}#{part}", options)[0] for part in _LOADED_LATER.findall(body)]
        for link in map(html.unescape, _LINK.findall(body.replace("\\u0026", "&"))):
            link = urlsplit(address).path + link if link.startswith("?") else link
            plain = len(parse_qsl(urlsplit(link).query)) <= 2 and link.startswith((home, "/admin/"))
            if plain and not (_NOT_PAGES.search(link) or _TAGGED.search(link)) and (kind := kind_of(link)) not in seen:
                seen.add(kind)
                waiting.append(link)
    given = [path if path.startswith("/") else home + path for path in options.addresses]
    timings += [measure(client, address, options)[0] for address in given or fixed]
    for name, searches in (("Pages and lists", False), ("Text searches", True)):
        if chosen := [timing for timing in timings if timing.ms and timing.is_search == searches]:
            slowest = max(chosen, key=lambda timing: timing.p95)
            print(
                f"{name}: {len(chosen)} addresses; median {statistics.median(t.p95 for t in chosen):.0f} ms; "
                f"95% within {sorted(t.p95 for t in chosen)[math.ceil(0.95 * len(chosen)) - 1]:.0f} ms; "
                f"{sum(t.p95 > 300 for t in chosen)} over 300 ms; "
                f"slowest {slowest.p95:.0f} ms ({slowest.address}); at most {max(t.queries for t in chosen)} queries"
            )


if __name__ == "__main__":
    main()
