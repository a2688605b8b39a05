from django import forms
from django.contrib.auth.password_validation import validate_password

from accounts.models import Role


class RoleForm(forms.Form):
    role = forms.ChoiceField(
        widget=forms.RadioSelect,
        initial=Role.OPERATOR,
        choices=[
            (Role.VIEWER, "Viewer: sees everything, changes nothing"),
            (Role.OPERATOR, "Operator: changes everything but the team"),
            (Role.OWNER, "Owner: also manages the team"),
        ],
    )


class InvitationForm(RoleForm):
    email = forms.EmailField(max_length=254, help_text="They will sign in with it. No email is sent.")
    field_order = ["email", "role"]


class JoinForm(forms.Form):
    password = forms.CharField(
        label="Choose a password",
        strip=False,
        validators=[validate_password],
        help_text="At least 10 characters.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
