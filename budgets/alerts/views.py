from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from accounts.errors import NotFound
from accounts.http import MemberRequest, go_to, problems_on, render_form, render_live, submitted
from accounts.paging import newest_first
from budgets.alerts import channels, selectors
from budgets.alerts.forms import ChannelForm
from budgets.alerts.models import Channel


@require_GET
def alerts(request: MemberRequest) -> HttpResponse:
    account_id = request.account.pk
    context = {
        "channels": selectors.channel_list(account_id),
        "events": newest_first(selectors.event_list(account_id), cursor=request.GET.get("cursor"), limit=15),
        "deliveries": newest_first(selectors.delivery_list(account_id), cursor=None, limit=10),
        "is_late": selectors.delivery_is_late(account_id),
        "sends_email": settings.SENDS_EMAIL,
    }
    return render_live(request, "alerts/page.html", context)


@require_GET
def delivery_log(request: MemberRequest) -> HttpResponse:
    deliveries = newest_first(selectors.delivery_list(request.account.pk), cursor=request.GET.get("cursor"))
    return render(request, "alerts/log.html", {"deliveries": deliveries})


def channel_create(request: MemberRequest, type: str) -> HttpResponse:
    if type not in Channel.Type.values:
        raise NotFound("There is no such type of channel.")
    form = ChannelForm(submitted(request), Channel(type=type), is_new=True)
    if form.is_valid():
        with problems_on(form):
            saved = channels.channel_create(
                account_id=request.account.pk, actor=request.user, type=type, **form.cleaned_data
            )
            return _saved(request, *saved)
    return render_form(request, "parts/dialog_form.html", form, title=Channel.Type(type).label, submit="Add channel")


def channel_edit(request: MemberRequest, channel_id: str) -> HttpResponse:
    channel = selectors.channel_get(request.account.pk, channel_id)
    form = ChannelForm(submitted(request), channel, is_new=False)
    if form.is_valid():
        with problems_on(form):
            saved = channels.channel_update(
                account_id=request.account.pk, actor=request.user, channel_id=channel_id, **form.cleaned_data
            )
            return _saved(request, *saved)
    return render_form(request, "parts/dialog_form.html", form, title=f"Edit {channel}", submit="Save")


def _saved(request: MemberRequest, channel: Channel, signing_secret: str) -> HttpResponse:
    if signing_secret:
        return render(request, "alerts/signing_secret.html", {"secret": signing_secret})
    return go_to(request, reverse("alerts"), f"Saved {channel}.")


def channel_delete(request: MemberRequest, channel_id: str) -> HttpResponse:
    channel = selectors.channel_get(request.account.pk, channel_id)
    if request.method == "POST":
        channels.channel_delete(account_id=request.account.pk, actor=request.user, channel_id=channel_id)
        return go_to(request, reverse("alerts"), f"Deleted {channel}.")
    lead = "Nothing more is sent to it, and its deliveries leave the log."
    context = {"title": f"Delete {channel}?", "lead": lead, "submit": "Delete channel", "danger": True}
    return render(request, "parts/dialog_form.html", context)


@require_POST
def channel_test(request: MemberRequest, channel_id: str) -> HttpResponse:
    delivery = channels.channel_test(account_id=request.account.pk, actor=request.user, channel_id=channel_id)
    return go_to(
        request, reverse("alerts"), f"Queued a test for {delivery.channel}. The delivery log shows the result."
    )
