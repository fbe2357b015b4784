import email
import email.policy
import json
from datetime import UTC, date, datetime, timedelta

import pytest
from aiosmtpd.controller import Controller
from django.utils import timezone

from evaluations.results.scope import Scope
from ingestion.core import extras
from ingestion.store.privacy import removal
from ingestion.store.signals import Erasure
from tests.script import Script
from tests.services import free_port
from tests.web.reports.reading import csv_rows, html_text, workbook
from toolguard_web.demo import reports as demo
from toolguard_web.reports import building, requests, tasks
from toolguard_web.reports.formats import FORMATS, printed
from toolguard_web.reports.models import Report, ReportFile, Schedule

SECRET = "Mrs Quill has no account"


@pytest.fixture(autouse=True)
def without_typst(monkeypatch):
    monkeypatch.setattr(printed, "find_spec", lambda name: None)


def failing(days_ago=0):
    return Script(start=timezone.now() - timedelta(days_ago, minutes=1)).call("pay", {}, error=SECRET)


def ask(api, **body):
    response = api.post("/api/v1/reports", body)
    assert response.status_code == 202, response.content
    return response["Location"]


def during_build(monkeypatch, act):
    """Once, after the sections are compiled."""
    compile_report, acts = building.compile_report, [act]

    def compile_and_act(*arguments):
        document = compile_report(*arguments)
        while acts:
            acts.pop()()
        return document

    monkeypatch.setattr(building, "compile_report", compile_and_act)


def erase(api, script, by_retention=False):
    cutoff = timezone.now() - timedelta(3) if by_retention else None
    with removal.alone_with(api.project.pk):
        removal.remove(Erasure(api.project.pk, [script.trace_id], [], [], [], by_retention, cutoff))


def test_a_report_is_asked_for_built_with_progress_and_fetched(api, other, monkeypatch):
    api.send(failing(), Script().call("find", {}))
    address, seen = ask(api, title="Q1", tool="pay"), []
    assert api.client.get(address).json()["state"] == "waiting"
    assert api.client.get(f"{address}.json").status_code == 409
    during_build(monkeypatch, lambda: seen.append(api.client.get(address).json()))
    tasks.build_reports()
    told = api.client.get(address).json()
    assert seen[0]["state"] == "building"
    assert 0 < seen[0]["percent"] < told["percent"] == 100
    assert (told["state"], told["headline"]) == ("ready", "The one tool call failed")
    assert told["files"].keys() | told["unavailable"].keys() == FORMATS.keys()
    assert api.client.get(told["files"]["json"]).json()["filters"] == {"tool": "pay"}
    assert "typst" in api.client.get(f"{address}.pdf").json()["detail"]
    assert [other.client.get(path).status_code for path in (address, f"{address}.json")] == [404, 404]
    assert api.client.delete(address).status_code == 204
    assert (api.get("reports"), ReportFile.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"modle": "m1"}, "modle"),
        ({"first_day": "2026-02-02", "last_day": "2026-02-01"}, "ends before"),
        ({"since": "0001-01-01T00:00:00Z"}, "out of range"),
        ("[]", "JSON object"),
    ],
)
def test_a_bad_request_is_told_its_cause(api, body, cause):
    response = api.post("/api/v1/reports", body)
    assert (response.status_code, Report.objects.count()) == (400, 0)
    assert cause in response.text


def test_the_button_reports_on_the_pages_period_and_each_link_leads_to_its_calls(api, member, viewer):
    api.send(failing(), failing(days_ago=9), Script().call("find", {}))
    assert viewer.post(api.page("reports")).status_code == 403
    waiting = member.post(api.page("reports?range=7d"), {"title": "<b>Mine</b>"}, follow=True).text
    assert "<progress" in waiting
    assert "<b>Mine" not in waiting
    building.work()
    assert "50% of 2 tool calls failed" in viewer.get(api.page("reports")).text
    page = viewer.get(api.page(f"reports/{Report.objects.get().pk}")).text
    failed = page.split('"><span>Failed')[0].rpartition('href="')[2].replace("&amp;", "&")
    assert "1 call matches" in viewer.get(failed).text


def test_reports_are_bounded_in_number_and_only_a_schedule_drops_its_oldest(api, monkeypatch):
    for name, most in (("MOST_UNFINISHED", 3), ("MOST_REPORTS", 3), ("KEPT_BY_A_SCHEDULE", 1)):
        monkeypatch.setattr(requests, name, most)
    for title in "abc":
        ask(api, title=title)
    assert api.post("/api/v1/reports", b"").status_code == 429
    building.work()
    assert "Delete one first" in api.post("/api/v1/reports", b"").text
    api.post("/api/v1/reports/schedules", {"title": "weekly", "every": "week", "format": "csv"})
    for _ in range(2):
        requests.run_schedule(Schedule.objects.get())
        building.work()
    assert [report["title"] for report in api.get("reports")] == ["weekly", "c", "b", "a"]
    assert api.get("audit")["results"][0]["action"] == "report.deleted"


def test_a_report_whose_worker_died_is_built_again_but_not_for_ever(api):
    lost, hopeless, leased = (requests.ask(Scope(api.project), "", "", "") for _ in range(3))
    Report.objects.update(state="building", attempts=1)
    Report.objects.filter(pk=hopeless.pk).update(attempts=building.MOST_BUILDS)
    Report.objects.filter(pk=leased.pk).update(due_at=timezone.now() + building.LEASE)
    building.work()
    assert [Report.objects.get(pk=r.pk).state for r in (lost, hopeless, leased)] == ["ready", "failed", "building"]


def test_a_report_that_crashes_says_so_and_holds_up_no_other(api, monkeypatch):
    addresses = ask(api), ask(api)
    during_build(monkeypatch, lambda: 1 / 0)
    building.work()
    assert [api.client.get(address).json()["state"] for address in addresses] == ["failed", "ready"]


@pytest.mark.parametrize(("by_retention", "why"), [(False, "was erased"), (True, "retention limit")])
def test_reports_that_may_quote_an_erased_run_lose_their_content_and_say_why(api, other, member, by_retention, why):
    api.send(script := failing(days_ago=5))
    quoting, later, elsewhere = ask(api), ask(api, first_day=str(timezone.localdate())), ask(other)
    building.work()
    assert SECRET in api.client.get(f"{quoting}.html").text
    erase(api, script, by_retention)
    gone = api.client.get(f"{quoting}.html")
    assert gone.status_code == 410
    assert why in gone.json()["detail"]
    assert why in member.get(api.page("reports")).text
    assert not any(SECRET.encode() in file.body for file in ReportFile.objects.filter(problem=""))
    assert [api.client.get(f"{later}.csv").status_code, other.client.get(f"{elsewhere}.csv").status_code] == [200, 200]


def test_a_run_erased_during_a_build_is_not_stored_in_it(api, monkeypatch):
    api.send(script := failing())
    address = ask(api)
    during_build(monkeypatch, lambda: erase(api, script))
    building.work()
    assert SECRET not in api.client.get(f"{address}.html").text


@pytest.mark.parametrize(
    ("every", "now", "due", "period"),
    [
        ("day", (2026, 2, 28, 21), (2026, 2, 28, 22), ((2026, 2, 28), (2026, 2, 28))),
        ("week", (2026, 3, 1, 22), (2026, 3, 8, 22), ((2026, 2, 23), (2026, 3, 1))),
        ("month", (2028, 3, 15, 0), (2028, 3, 31, 22), ((2028, 2, 1), (2028, 2, 29))),
        ("month", (2026, 12, 31, 23), (2027, 1, 31, 22), ((2026, 12, 1), (2026, 12, 31))),
    ],
)
def test_schedules_follow_the_projects_calendar(api, every, now, due, period):
    api.project.time_zone = "Asia/Shanghai"
    schedule, now = Schedule(project=api.project, every=every), datetime(*now, tzinfo=UTC)
    assert schedule.due_after(now) == datetime(*due, tzinfo=UTC)
    assert schedule.period_before(now) == tuple(date(*day) for day in period)


class Inbox:
    def __init__(self):
        self.messages, self.refused = [], set()

    async def handle_DATA(self, server, session, envelope):
        if self.refused & set(envelope.rcpt_tos):
            return "451 Try later"
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture
def inbox(settings):
    server = Controller(Inbox(), "127.0.0.1", free_port())
    settings.SENDS_EMAIL, settings.EMAIL_BACKEND = True, "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    server.start()
    yield server.handler
    server.stop()


def come_due():
    Schedule.objects.update(next_at=timezone.now() - timedelta(days=3))
    for _ in range(2):
        tasks.schedule_reports()
        tasks.build_reports()


def test_a_scheduled_report_reaches_each_recipient_once_though_one_was_down(api, member, inbox):
    api.send(failing(days_ago=1), failing(days_ago=4))
    form = {"every": "day", "format": "xlsx", "title": "日报", "recipients": "A B <a@example.com>; b@example.com"}
    assert member.post(api.page("reports/schedules"), form).status_code == 302
    inbox.refused = {"b@example.com"}
    come_due()
    assert "will be tried again" in Report.objects.get().mailing
    inbox.refused = set()
    Report.objects.update(due_at=timezone.now())
    building.work()
    assert [message["To"] for message in inbox.messages] == ["a@example.com", "b@example.com"]
    assert Report.objects.values_list("due_at", "mailing").get() == (None, "Mailed to a@example.com, b@example.com.")
    message = inbox.messages[0]
    assert message["Subject"].strip().startswith("[shop] 日报, ")
    assert "pay fails most: 1 of 1 call\r" in message.get_body(["plain"]).get_content()
    assert workbook(next(message.iter_attachments()).get_content())["Errors by tool"]["A2"].value == "pay"


def test_if_there_is_no_pdf_the_html_is_mailed_with_the_reason(api, inbox):
    assert api.post("/api/v1/reports/schedules", {"every": "week", "recipients": ["a@example.com"]}).status_code == 201
    come_due()
    (message,) = inbox.messages
    assert extras.install_command("pdf") in message.get_body(["plain"]).get_content()
    assert "No tool call is stored" in html_text(next(message.iter_attachments()).get_content())


def test_without_email_a_scheduled_report_is_kept_and_says_so(api):
    made = api.post("/api/v1/reports/schedules", {"every": "month", "model": "m1", "recipients": ["a@example.com"]})
    assert api.get("reports/schedules") == [made.json()]
    come_due()
    assert api.client.delete(f"/api/v1/reports/schedules/{made.json()['id']}").status_code == 204
    (report,) = api.get("reports")
    assert (report["state"], report["filters"]) == ("ready", {"model": "m1"})
    assert "no e-mail" in report["mailing"]


def test_a_bad_address_is_named_and_what_was_typed_is_kept(api, member, settings):
    settings.SENDS_EMAIL = True
    api.send(failing())
    page = member.post(
        api.page("reports/schedules"), {"every": "day", "format": "pdf", "recipients": "a@b.com, oops"}, follow=True
    )
    assert page.redirect_chain == [(api.page("reports") + "#schedules", 302)]
    assert "oops is not an e-mail address" in page.text
    assert 'value="a@b.com, oops"' in page.text
    assert not Schedule.objects.exists()


def test_a_refused_report_keeps_its_title(api, member, monkeypatch):
    api.send(failing())
    monkeypatch.setattr(requests, "MOST_UNFINISHED", 0)
    page = member.post(api.page("reports"), {"title": "Q1 <b>"}, follow=True)
    assert 'value="Q1 &lt;b&gt;"' in page.text
    assert "already being created" in page.text
    assert "Q1" not in member.get(api.page("reports")).text


def test_deleting_a_report_asks_first_and_the_question_can_be_opened_again(api, member):
    address = api.page(f"reports/{ask(api).rpartition('/')[2]}/change")
    assert "Delete the report" in member.post(address, {"delete": ""}).text
    assert member.get(address)["Location"] == api.page("reports")
    assert Report.objects.exists()
    assert member.post(address, {"delete": "", "confirmed": "1"}).status_code == 302
    assert not Report.objects.exists()


def test_a_report_and_its_mail_are_in_the_language_of_whoever_asked(api, member, inbox):
    api.send(failing(days_ago=1))
    form = {"every": "day", "format": "xlsx", "recipients": "a@example.com"}
    member.post(api.page("reports/schedules"), form, headers={"Accept-Language": "zh-CN"})
    english, chinese = ask(api), ask(api, language="zh-hans")
    come_due()
    (message,) = inbox.messages
    assert "优先修复" in message.get_body(["plain"]).get_content()
    assert "优先修复" in workbook(next(message.iter_attachments()).get_content()).sheetnames
    assert "Fix these first" in api.client.get(f"{english}.html").text
    assert '<html lang="zh-hans">' in api.client.get(f"{chinese}.html").text
    one, other = (csv_rows(api.client.get(f"{address}.csv").content) for address in (english, chinese))
    assert [(row["table"], row["field"]) for row in one] == [(row["table"], row["field"]) for row in other]


def test_the_demo_has_reports_and_makes_them_once(api):
    api.project.is_demo = True
    api.project.save()
    for _ in range(2):
        demo.play(api.project)
    building.work()
    bodies = [json.loads(file.body) for file in ReportFile.objects.filter(format="json")]
    assert [body["notices"][0][:14] for body in bodies] == ["Simulated data"] * 2
