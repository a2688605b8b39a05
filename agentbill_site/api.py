"""The dashboard's JSON API, gathered from the apps."""

import accounts.api
import accounts.team.api
import budgets.alerts.api
import budgets.api
import budgets.control_api
import budgets.corrections
import budgets.reporting.api
import budgets.spend_api
import gateway.api
import models_app.api
import models_app.proposals
from accounts.json_api import build_api

api = build_api()
api.add_router("", accounts.api.router)
api.add_router("", accounts.team.api.router)
# Before the run's own route, whose task_ref would take in "/stop".
api.add_router("", budgets.control_api.router)
api.add_router("", budgets.alerts.api.router)
api.add_router("", budgets.api.router)
api.add_router("", budgets.corrections.router)
api.add_router("", gateway.api.router)
api.add_router("", budgets.reporting.api.router)
api.add_router("", budgets.spend_api.router)
api.add_router("", models_app.api.router)
api.add_router("", models_app.proposals.router)
