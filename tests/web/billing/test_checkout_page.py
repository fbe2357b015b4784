from urllib.parse import urlsplit

import pytest

from tests.live.conftest import browser, run_chromium  # noqa: F401
from tests.mock_server import dead_port
from tests.web.billing.helpers import bill


@pytest.fixture
def chromium():
    """It must end before the database's fixture does, which cannot run beside Playwright's event loop."""
    yield from run_chromium()


def test_a_browser_reaches_checkout_on_a_domain_that_the_policy_does_not_name(api, owner, stripe, request):
    bill(api)
    form = owner.get(api.page("usage/credit"))
    answer = owner.post(api.page("usage/credit"), {"amount": "100"})
    assert urlsplit(stripe.url).netloc not in form["Content-Security-Policy"]

    def serve(route):
        response = answer if route.request.method == "POST" else form
        if route.request.resource_type != "document":
            return route.fulfill(body="", content_type="text/javascript" if ".js" in route.request.url else "text/css")
        return route.fulfill(status=response.status_code, headers=dict(response.headers), body=response.content)

    page = request.getfixturevalue("browser")
    held, port = dead_port()
    with held:
        page.route(f"http://127.0.0.1:{port}/**", serve)
        page.goto(f"http://127.0.0.1:{port}{api.page('usage/credit')}")
        page.get_by_role("button", name="Pay with Stripe").click()
        page.wait_for_url(stripe.session["url"])
    assert page.inner_text("h1") == "Checkout"
