from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from accounts.http import MemberRequest
from accounts.keyring import keyring_problem
from models_app.repricing import reviewed_profiles
from models_app.routes import static_route
from models_app.selectors import credential_list
from models_app.static_profiles import static_profiles


@require_GET
def models(request: MemberRequest) -> HttpResponse:
    account_id = request.account.pk
    profiles, credentials = reviewed_profiles(account_id), list(credential_list(account_id))
    problem = keyring_problem(account_id)
    context = {
        "profiles": profiles,
        "repriced": sum(review.state == "repriced" for _, review in profiles),
        "static_profiles": [(one, static_route(one).unusable) for one in static_profiles(account_id).values()],
        "credentials": credentials,
        "keyring_problem": problem,
        "locked": {one.pk for one in credentials if problem and one.is_locked()},
    }
    return render(request, f"models_app/page.html{'#lists' if request.htmx.target == 'lists' else ''}", context)
