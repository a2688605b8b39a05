from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from accounts.json_api import API_PREFIX
from agentbill_site.api import api

admin.site.site_header = admin.site.site_title = "AgentBill support"
admin.site.index_title = "All accounts"
admin.site.disable_action("delete_selected")

urlpatterns = [
    re_path(r"^(?:dashboard/?)?$", RedirectView.as_view(pattern_name="overview"), name="home"),
    path(API_PREFIX.lstrip("/"), api.urls),
    path("", include("accounts.urls")),
    path("dashboard/", include("budgets.urls")),
    path("dashboard/", include("budgets.reporting.urls")),
    path("dashboard/", include("budgets.alerts.urls")),
    path("dashboard/", include("models_app.urls")),
    path("dashboard/", include("gateway.urls")),
    # Staff use the one throttled sign-in and the one password form.
    path("admin/login/", secure_admin_login(admin.site.login)),
    path("admin/password_change/", RedirectView.as_view(pattern_name="account_change_password")),
    path("admin/", admin.site.urls),
]
