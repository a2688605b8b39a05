from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from accounts.http import MemberRequest
from gateway.status import gateway_status


@require_GET
def status(request: MemberRequest) -> HttpResponse:
    return render(request, "gateway/status.html", gateway_status(request.account.pk))
