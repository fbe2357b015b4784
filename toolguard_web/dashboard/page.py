"""What every project page shares: its project, the filters in its address, and links that keep them."""

import functools
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page as ListPage
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evaluations.guard import approvals
from evaluations.results.models import EvaluatedRun
from evaluations.results.scope import DIMENSIONS, Scope
from ingestion.dialects import tags
from ingestion.projects.models import Project
from ingestion.store import queue, refusals, unread
from ingestion.store.models import Refusal
from toolguard_web.accounts.models import SavedView, last_seen_project, role_in, visible_projects
from toolguard_web.accounts.roles import Role
from toolguard_web.alerts import queries as alerts
from toolguard_web.dashboard import filters
from toolguard_web.search import lists
from toolguard_web.search.lists import NONE
from toolguard_web.search.newest import Newest

View = Callable[..., Any]

RANGES = {
    "1h": _("Last hour"),
    "24h": _("Last 24 hours"),
    "7d": _("Last 7 days"),
    "last_week": _("Last week"),
    "14d": _("Last 14 days"),
    "30d": _("Last 30 days"),
    "90d": _("Last 90 days"),
    "all": _("All time"),
}
_TIME = ("range", "from", "to")
_PAGE_SIZE = 50
_MOST_CHOICES = 200


def public_url(request: HttpRequest) -> str:
    """For showing to whoever asked. What is sent to others must not rest on the Host header."""
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"


class Page:
    def __init__(self, request: HttpRequest, project: Project, section: str) -> None:
        self.request, self.project, self.section = request, project, section
        self.query = {
            name: value.replace("\0", "").strip()[:500]
            for name, value in request.GET.dict().items()
            if isinstance(value, str) and value.strip()
        }
        self.today = timezone.localdate()
        self.range, times = self._times()
        columns = {
            name: "" if self.query[name] == NONE else self.query[name] for name in DIMENSIONS if name in self.query
        }
        self.tags = dict(
            [(name, value) for name, value in self.query.items() if tags.is_key(name)][: tags.MOST_FILTERS]
        )
        self.scope = Scope(project, **times, filters=columns | self.tags)

    @functools.cached_property
    def role(self) -> Role | None:
        return role_in(self.project, self.request.user)

    @property
    def can_edit(self) -> bool:
        return self.role in Role.EDITOR.and_above

    @property
    def is_owner(self) -> bool:
        return self.role in Role.OWNER.and_above

    @property
    def is_operator(self) -> bool:
        return self.role == Role.OPERATOR

    def require(self, role: Role) -> None:
        if self.role not in role.and_above:
            raise PermissionDenied(
                _("This needs the role of %(needed)s in %(project)s, and yours is %(own)s.")
                % {"needed": role.label, "project": self.project, "own": (self.role or Role.VIEWER).label}
            )

    def _times(self) -> tuple[str, dict[str, Any]]:
        first, last = (self._moment(self.query.get(name, "")) for name in ("from", "to"))
        if first or last:
            return "custom", {
                "since" if isinstance(first, datetime) else "first_day": first,
                "until" if isinstance(last, datetime) else "last_day": last,
            }
        chosen = self.query.get("range", "")
        if chosen not in RANGES:  # old recordings must not open on an empty page
            recent = EvaluatedRun.objects.filter(
                project=self.project, started_at__gte=timezone.now() - timedelta(days=13)
            )
            chosen = "14d" if recent.exists() else "all"
        if chosen == "last_week":  # Monday to Sunday
            sunday = self.today - timedelta(days=self.today.isoweekday())
            return chosen, {"first_day": sunday - timedelta(days=6), "last_day": sunday}
        if chosen == "1h":
            return chosen, {"since": timezone.now() - timedelta(hours=1)}
        if chosen == "24h":  # in whole hours, which rollups count
            return chosen, {"since": timezone.now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=23)}
        return chosen, {"first_day": None if chosen == "all" else self.today - timedelta(days=int(chosen[:-1]) - 1)}

    def _moment(self, text: str) -> date | datetime | None:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return None
        if not 1970 < moment.year < 9000:
            return None
        return (
            moment.date() if len(text) <= 10 else moment if moment.tzinfo else moment.replace(tzinfo=self.project.zone)
        )

    def address(self, name: str, /, *args: object, **changes: Any) -> str:
        """Another page's address, with this one's filters. A change to None removes a parameter."""
        kept = {key: self.query[key] for key in (*_TIME, *DIMENSIONS, *self.tags) if key in self.query}
        return _path(name, self.project.slug, *map(str, args)) + _query_string(kept | changes)

    def section_address(self, name: str) -> str:
        """For the sidebar and tabs, which keep the filters. On some pages a tool in the address is not one."""
        names_a_tool = self.section == "contracts" or (self.section == "tools" and self.route != "tools")
        return self.address(
            name, **dict.fromkeys(("tool", "schema_version") if names_a_tool else ()), **self.list_filters(name)
        )

    def list_filters(self, name: str) -> dict[str, str]:
        """Those that Runs and Calls share."""
        shared = name in filters.LISTS and self.section in filters.LISTS
        return {key: self.query[key] for key in (*filters.OF_LISTS, "q") if shared and key in self.query}

    @property
    def route(self) -> str:
        return (self.request.resolver_match and self.request.resolver_match.url_name) or ""

    def changed(self, **changes: Any) -> str:
        return self.request.path + _query_string(self.query | {"page": None} | changes)

    def choice(self, name: str, choices: Any, default: str) -> str:
        return self.query[name] if self.query.get(name) in choices else default

    def paginate(self, items: Any, size: int = _PAGE_SIZE, total: lists.Total | None = None) -> ListPage[Any]:
        """The result has a `total`. Pages of a query end at MOST_LISTED rows, since a deep OFFSET reads them all."""
        paginator = Paginator(items, size)
        if total or isinstance(items, QuerySet):
            total = total or lists.count_up_to(items, min(self._passed(size) + lists.COUNTED_AHEAD, lists.MOST_LISTED))
            vars(paginator)["count"] = min(total.number, lists.MOST_LISTED)
        rows = paginator.get_page(self.query.get("page"))
        vars(rows)["total"] = total or lists.Total(paginator.count, True)
        return rows

    def paginate_newest(
        self, find: Callable[[Scope, dict[str, str], int], Newest], total: lists.Total | None
    ) -> ListPage[Any]:
        """A page of calls or runs."""
        found = find(self.scope, self.query, min(self._passed(_PAGE_SIZE) + _PAGE_SIZE, lists.MOST_LISTED) + 1)
        rows = Paginator(found.ids[: lists.MOST_LISTED], _PAGE_SIZE).get_page(self.query.get("page"))
        rows.object_list = found.rows(list(rows))
        vars(rows)["total"] = total or found.total
        return rows

    def _passed(self, size: int) -> int:
        number = self.query.get("page", "")
        return size * (int(number) - 1) if number.isdecimal() and int(number) else 0

    def render(self, template: str, **context: Any) -> HttpResponse:
        return render(self.request, template, {"page": self, **context})

    @property
    def chips(self) -> list[tuple[str, Any, Any, str]]:
        return filters.chips(self)

    @functools.cached_property
    def saved_views(self) -> list[SavedView]:
        return list(SavedView.objects.filter(project=self.project))

    @property
    def can_save_view(self) -> bool:
        return self.can_edit and len(getattr(self.request.resolver_match, "kwargs", ())) == 1

    @property
    def is_filtered(self) -> bool:
        return bool(self.scope.filters) or self.range not in ("all", "" if "range" in self.query else "14d")

    @property
    def endpoint(self) -> str:
        return public_url(self.request)

    @property
    def ranges(self) -> dict[str, Any]:
        return RANGES

    @property
    def projects(self) -> list[Project]:
        return list(visible_projects(self.request.user)[:_MOST_CHOICES])

    @functools.cached_property
    def backlog(self) -> queue.Backlog:
        return queue.backlog(self.project)

    @functools.cached_property
    def unread_count(self) -> int:
        return unread.total(self.project.pk)

    @functools.cached_property
    def has_runs(self) -> bool:
        return EvaluatedRun.objects.filter(project=self.project).exists()

    @functools.cached_property
    def calls_waiting(self) -> int:
        return approvals.waiting(self.project).count()

    @functools.cached_property
    def alerts_firing(self) -> int:
        return alerts.firing_count(self.project)

    @functools.cached_property
    def recently_refused(self) -> bool:
        recent = Refusal.objects.filter(project=self.project, last_at__gte=timezone.now() - timedelta(hours=1))
        return recent.exclude(reason__in=("erased", refusals.METRICS)).exists()  # these are meant to stay out


@functools.lru_cache(maxsize=256)
def _path(name: str, *args: str) -> str:
    """A chart links each of hundreds of points to one page."""
    return reverse(name, args=args)


def _query_string(parameters: dict[str, Any]) -> str:
    given = {key: NONE if value == "" and key in DIMENSIONS else value for key, value in parameters.items()}
    encoded = urlencode({key: value for key, value in given.items() if value not in (None, "")})
    return f"?{encoded}" if encoded else ""


def page(section: str, role: Role = Role.VIEWER, to_change: Role = Role.EDITOR) -> Callable[[View], View]:
    """Makes a view of a function that takes a Page. Someone else's project is not found.

    Every request needs `role`, and any but GET needs `to_change` too.
    """

    def decorate(show: View) -> View:
        @functools.wraps(show)
        def view(request: HttpRequest, slug: str, **arguments: Any) -> Any:
            project = get_object_or_404(visible_projects(request.user), slug=slug)
            if request.session.get("project") != project.pk:
                request.session["project"] = project.pk
            with timezone.override(project.zone):
                shown = Page(request, project, section)
                shown.require(role)
                if request.method not in ("GET", "HEAD"):
                    shown.require(to_change)
                return show(shown, **arguments)

        return view

    return decorate


def admin_page(request: HttpRequest) -> Page | None:
    """The navigation around the admin: that of the project last looked at."""
    project = last_seen_project(request)
    return Page(request, project, "admin") if project else None
