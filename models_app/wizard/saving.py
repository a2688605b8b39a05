"""The last step: the connection check, and the two gates that a save must pass."""

from contextlib import suppress

from django import forms

from accounts.audit import Actor
from accounts.errors import InvalidRequest, NotFound
from models_app.checks.jobs import check_follow, check_start
from models_app.checks.results import draft_find, draft_fits
from models_app.inputs import CheckRequest, NewProfile, wire
from models_app.models import Check, Outcome, Profile, digest_of
from models_app.operations import permission_change
from models_app.profiles import profile_create, profile_update
from models_app.revisions import revision_plan
from models_app.wizard.forms import ReviewForm, StepForm
from models_app.wizard.prices import price_summary


class SaveForm(StepForm):
    tools = forms.BooleanField(label="Also check tool calls", required=False)
    unverified = forms.BooleanField(label="Save without a verified connection", required=False)
    acknowledged = forms.BooleanField(required=False)

    def prepare(self) -> None:
        draft, review = self.draft, ReviewForm.of(self.draft)
        if not review.is_valid():
            raise InvalidRequest("The settings are incomplete. Go back and review them.")
        profile = draft.profile()
        current = profile.revision if profile else None
        self.is_outdated = bool(profile and profile.generation != draft.generation)
        self.input = review.to_input()
        self.plan = revision_plan(draft.account_id, self.input, current)
        self.prices = price_summary(draft, review.cleaned_data)
        self.change = permission_change(current.permissions if current else frozenset(), self.plan.permissions)
        self.check = self._check_of_this_route()
        self.was_verified = bool(
            profile and profile.verification == Outcome.VERIFIED and profile.revision.route == self.plan.route
        )
        self.fields[
            "acknowledged"
        ].label = f"I understand that these let an agent change files: {', '.join(self.change.to_acknowledge)}"
        # A tick holds only for what it was given for.
        for name, subject in [("unverified", self.plan.route), ("acknowledged", self.change.to_acknowledge)]:
            if draft.ticked_for.get(name) != digest_of(subject):
                draft.ticked_for[name] = digest_of(subject)
                self.initial[name] = draft.typed[name] = False
                self.data = {field: value for field, value in self.data.items() if field != name}

    def _check_of_this_route(self) -> Check | None:
        with suppress(NotFound):
            check = check_follow(self.draft.account_id, self.draft.check_id)
            expired = check.verification_ref and not draft_find(check.account_id, check.verification_ref)
            return check if draft_fits(check, self.plan) and not expired else None
        return None

    @property
    def is_verified(self) -> bool:
        return self.check.outcome == Outcome.VERIFIED if self.check else self.was_verified

    @property
    def is_checking(self) -> bool:
        return self.check is not None and not self.check.is_done

    def clean(self) -> None:
        if self.data.get("action") == "verify":
            return
        if not (self.is_verified or self.cleaned_data["unverified"]):
            self.add_error("unverified", "Verify the connection, or tick this to save without it.")
        if self.change.to_acknowledge and not self.cleaned_data["acknowledged"]:
            self.add_error("acknowledged", "Tick this to allow them, or go back and choose fewer permissions.")

    def verify(self, actor: Actor) -> None:
        plan = self.plan
        route = wire(credential_id=plan.credential_id, model=plan.model, api_mode=plan.api_mode)
        options = wire(custom_upstream_url=plan.custom_upstream_url, checks={"tools": self.cleaned_data["tools"]})
        request = CheckRequest.model_validate(route | options)
        self.draft.check_id = check_start(account_id=self.draft.account_id, actor=actor, request=request).pk

    def save(self, actor: Actor) -> Profile:
        account_id, fields = self.draft.account_id, self.input
        fields.verification_ref = self.check.verification_ref or None if self.check else None
        if isinstance(fields, NewProfile):
            return profile_create(account_id=account_id, actor=actor, fields=fields)
        return profile_update(account_id=account_id, actor=actor, profile_id=self.draft.editing, fields=fields)
