"""The demo in Chromium, served by a wheel from outside the checkout."""

import re
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.live import crawl
from tests.live.conftest import Installation, Project
from tests.script import Script
from tests.services import wait_for

CHECKOUT = Path(__file__).resolve().parents[2]
# Evaluating the whole demo again would take half a minute.
EVALUATE_THE_WRONG_ORDER = """
from ingestion.store import models, queue
for run in models.StoredRun.objects.filter(conversation_id__contains="200-for-20"):
    queue.reevaluate_runs(run.project_id, [run.pk])
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT], check=True, capture_output=True
    )
    venv.create(folder / "env")
    python = folder / "env/bin/python"
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "-q",
            "--no-deps",
            "--no-index",
            *folder.glob("*.whl"),
        ],
        check=True,
    )
    # The dependencies are borrowed. The checkout is not: .pth files in a borrowed folder are never read.
    (next((folder / "env/lib").glob("*/site-packages")) / "dependencies.pth").write_text(site.getsitepackages()[0])
    with Installation(folder) as installation:
        installation.command = shutil.which("toolguard", path=python.parent)
        installation.environment.pop("PYTHONPATH", None)
        installation.serve("--demo")
        wait_for(lambda: "two simulated weeks" in installation.log, 600)
        key = installation.run("project", "key", "demo").stdout.split()[-1]
        installation.api = Project(installation, key)
        wait_for(lambda: installation.api.get("status")["pending"] == 0, 180)
        installation.cookies = []
        yield installation


@pytest.fixture
def page(demo, browser):
    browser.set_default_timeout(15_000)
    browser.context.add_cookies(demo.cookies)
    browser.goto(f"{demo.url}/p/demo/" if demo.cookies else demo.run("signin", "--url", demo.url).stdout.strip())
    demo.cookies = demo.cookies or browser.context.cookies()
    return browser


def test_from_the_printed_link_to_a_failed_calls_marked_field(demo, browser):
    browser.goto(re.search(r"http://\S+/signin/\S+", demo.log)[0])
    expect(browser.get_by_text("Simulated data")).to_be_visible()
    expect(browser.locator("h1")).to_contain_text("get_supplier_quote fails most")
    expect(browser.locator(".question").first).to_contain_text("simulated-2 sends undeclared keys more often")
    browser.get_by_role("link", name="Tools", exact=True).click()
    browser.get_by_role("row", name="create_order").get_by_role("link", name="Unknown key").click()
    browser.locator("tbody a.name").first.click()
    marked = browser.locator("#pane .marked.error")
    expect(marked).to_have_attribute("data-path", re.compile("/items/0/(unit|note)"))
    assert marked.evaluate("line => getComputedStyle(line).backgroundColor") != "rgba(0, 0, 0, 0)"
    browser.keyboard.press("j")
    expect(browser.locator("#pane")).to_contain_text("Retry of")


def test_every_kind_of_page_is_accessible_and_fits_a_phone(demo, page):
    # The latest run is a clean one, so a failed one is added; the project `default` is still empty.
    failed = demo.api.get("calls?limit=1&finding=contract.window")["results"][0]
    run = f"p/demo/runs/{failed['trace_id']}"
    starts = ["p/demo/", f"{run}?call={failed['id']}", f"{run}/lineage", "p/default/", "admin/metering/plan/add/"]
    opened = crawl.pages(page, [f"{demo.url}/{start}" for start in starts])
    faults = {address: list(crawl.faults(page)) for address in opened}
    page.context.clear_cookies()
    faults |= {address: list(crawl.faults(page)) for address in crawl.pages(page, [f"{demo.url}/signin"])}
    assert not any(faults.values()), "\n".join(f"{address}: {found}" for address, found in faults.items() if found)
    assert len(faults) > 60


def test_the_demo_shows_every_kind_of_finding(demo):
    from evaluations.config.display_names import CODES

    # The reward model falls back on a low score only when it can name no cause, which a script cannot bring about.
    # A user's own check has to be installed as a package.
    assert [
        code
        for code in CODES.keys() - {"reward.low_score", "custom.check"}
        if not demo.api.get(f"calls?limit=1&finding={code}")["results"]
    ] == []


def test_the_demo_shows_drift_after_the_new_model_its_alarm_and_the_refit(page):
    for name in ("Models", "Calibration", "Statistics"):
        page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator(".marks")).to_contain_text(re.compile("simulated-2.*Drift.*after drift"))
    page.get_by_role("link", name="Summary").click()
    page.get_by_role("link", name="was corrected on").click()
    expect(page.locator(".bars li").first).to_contain_text("simulated-2")


def test_a_bar_leads_to_its_calls_and_filters_live_in_the_address(page):
    page.get_by_text("Filter", exact=True).click()
    page.get_by_label("Environment").fill("staging")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"\?environment=staging$"))
    chart = page.locator(".chart").last
    expect(chart.locator(".point")).not_to_have_count(0)
    counts = chart.evaluate("chart => chart.data[0].y")
    chart.locator(".point").nth(counts.index(max(counts))).click(force=True)
    expect(page.locator("h1")).to_have_text(f"{max(counts)} calls match")


def test_the_what_if_follows_its_sliders(page):
    for name in ("Tools", "Retries"):
        page.get_by_role("link", name=name, exact=True).first.click()
    page.locator("#what-if summary").click()
    page.locator("[name=e]").fill("2")
    expect(page.locator("#what-if output").first).to_have_text("2%")
    assert page.locator("#what-if .chart").evaluate("chart => chart.data[1].y[3]") == pytest.approx(0.1435, abs=1e-4)


def test_an_issue_is_resolved_from_the_list(page):
    page.get_by_role("link", name="Issues", exact=True).click()
    page.locator("[name=id]").last.check()
    page.get_by_role("button", name="Resolve").click()
    expect(page.get_by_role("link", name="Resolved 2")).to_be_visible()


def test_an_empty_project_fills_by_itself_and_the_api_can_be_browsed(demo, page):
    page.goto(f"{demo.url}/p/default/")
    expect(page.get_by_text("Waiting for the first trace")).to_be_visible()
    Project(demo, re.search(r"tg_\w{40}", demo.log)[0]).send(Script().call("get", {}, error="down").request())
    expect(page.locator("h1")).to_contain_text("get fails most", timeout=30_000)
    page.goto(f"{demo.url}/api/docs")
    expect(
        page.get_by_text("Calls, oldest first").or_(page.locator('[data-path="/api/v1/calls"]')).first
    ).to_be_visible()


def test_a_band_of_the_flow_chart_leads_to_its_calls(demo, page):
    page.goto(f"{demo.url}/p/demo/lineage?q=ask_buyer/supplier")
    page.locator(".sankey-link").first.click()
    expect(page.locator(".chip", has_text="ask_buyer/supplier → /supplier")).to_be_visible()


def test_a_run_leads_to_its_baseline_and_its_erasure(demo, page):
    for entry, answer in (("Save to a baseline", "Save this run to a baseline"), ("Erase…", "Erase 1 run?")):
        page.goto(f"{demo.url}/p/demo/runs")
        page.locator("tbody a").first.click()
        page.get_by_text("This run", exact=True).click()
        page.get_by_role("link", name=entry).click()
        expect(page.locator("h1")).to_have_text(answer)


def test_the_sidebar_fits_a_laptop_and_the_keyboard_can_skip_it_and_leave_a_menu(demo, page):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{demo.url}/p/demo/tools")
    for last in (page.get_by_role("link", name="Settings"), page.locator(".account summary")):
        expect(last).to_be_in_viewport(ratio=1)
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("main").get_by_role("link", name="Tools", exact=True)).to_be_focused()
    export = page.locator("summary", has_text="Export")
    export.press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="CSV")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="CSV")).to_be_hidden()
    expect(export).to_be_focused()


def test_a_phone_reaches_every_section_by_the_menu_and_shows_the_counts_without_scrolling_sideways(demo, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{demo.url}/p/demo/")
    for section, column in (("Issues", "Impact"), ("Tools", "Failed")):
        page.get_by_role("button", name="Menu").click()
        expect(page.get_by_role("link", name="Settings")).to_be_in_viewport(ratio=1)
        page.get_by_role("navigation", name="Pages").get_by_role("link", name=section, exact=True).click()
        expect(page.get_by_role("columnheader", name=column)).to_be_in_viewport(ratio=1)


def test_a_contract_added_in_the_editor_finds_the_order_for_200_that_should_have_been_20(demo, page):
    """It comes last, since it leaves the demo being evaluated again."""
    page.goto(f"{demo.url}/p/demo/contracts/tool?tool=calc_replenish")
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("h1")).to_contain_text("Remove the contract of calc_replenish?")
    page.get_by_role("button", name="Remove").click()
    assert demo.run("shell", "--no-imports", "-c", EVALUATE_THE_WRONG_ORDER).returncode == 0
    wait_for(lambda: not any(map(demo.api.get("status").get, ("pending", "reevaluating"))))
    page.goto(f"{demo.url}/p/demo/runs?q=200-for-20")
    page.locator("tbody a").first.click()
    expect(page.locator(".step", has_text="create_order")).to_contain_text('"quantity":200')
    expect(page.locator(".step.error, .step .tag.error")).to_have_count(0)
    run = page.url

    page.get_by_role("link", name="Tools", exact=True).click()
    page.get_by_role("link", name="Contracts", exact=True).click()
    page.get_by_role("link", name="calc_replenish").first.click()
    demand = page.get_by_role("group", name="/demand")
    demand.get_by_label("Time period").fill("3 dais")
    demand.get_by_label("Comes from").fill("forecast_sales/forecast")
    page.get_by_role("button", name="Try on recent calls").click()
    expect(demand.get_by_role("alert")).to_contain_text("dais is not a known unit")
    demand.get_by_label("Time period").fill("3 days")
    page.get_by_role("button", name="Try on recent calls").click()
    expect(page.locator("#trial")).to_contain_text("315 from forecast_sales/forecast covers 7 days")
    page.get_by_role("button", name="Save and re-evaluate").click()
    expect(page.get_by_text("Stored calls are being evaluated again")).to_be_visible()

    wait_for(lambda: page.goto(run) and page.get_by_role("link", name="Where the value came from").count(), 180)
    page.get_by_role("link", name="Where the value came from").first.click()
    expect(page.locator(".node.broken")).to_contain_text("× 2.33, expected 135")
    expect(page.locator(".edge.broken.lit")).to_have_count(1)
    expect(page.locator(".outcome")).to_contain_text("create_order was sent quantity 200, but it should have been 20")
    page.locator(".node", has_text="items/0/quantity").press("Enter")
    expect(page.locator(".node.lit", has_text="forecast 315")).to_have_count(1)
    expect(page.locator(".node.lit", has_text="unit_price")).to_have_count(0)
