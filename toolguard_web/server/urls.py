from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import include, path
from django.views.defaults import server_error

from toolguard_web.mcp import http


def handler500(request: HttpRequest) -> HttpResponse:
    if request.path.startswith(("/api/v1/", "/mcp")):
        return JsonResponse({"detail": "The server failed. Its log has the cause."}, status=500)
    return server_error(request)


admin.autodiscover()
admin.site.unregister(Group)  # access goes by project, not by Django's permissions

# OTLP's routes are in middleware.py.
urlpatterns = [
    path("", include("toolguard_web.server.probes")),
    path("api/", include("toolguard_web.api.urls")),
    path("mcp", http.endpoint),
    path("admin/", admin.site.urls),
    path("", include("toolguard_web.dashboard.urls")),
]
