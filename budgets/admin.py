from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from accounts.support import SupportAdmin
from accounts.templatetags.console import moment
from budgets import selectors
from budgets.models import Budget, Call, Decision, Entry, Run, SpendPolicy, TopUp
from budgets.rules.wording import amount_text


class LedgerAdmin(SupportAdmin):
    view_on_site = False

    @admin.display(description="Created (UTC)")
    def created(self, row: Budget | Call | Entry | Run | TopUp) -> str:
        return moment(row.created_ms)


@admin.register(Run)
class RunAdmin(LedgerAdmin):
    list_display = ["task_ref", "account", "agent_id", "customer_id", "state", "figures", "refusals", "created"]
    list_select_related = ["account", "budget"]
    list_filter = ["is_refusing"]
    search_fields = ["task_ref", "agent_id", "customer_id", "account__name"]
    readonly_fields = ["state", "figures", "created", "history"]

    def state(self, run: Run) -> str:
        return selectors.run_state(run)[0]

    def figures(self, run: Run) -> str:
        amounts = {"ceiling": run.budget.limit or 0, "used": run.budget.used, "held": run.budget.reserved}
        return ", ".join(f"{name} {amount_text(amount, run.unit)}" for name, amount in amounts.items())

    def history(self, run: Run) -> str:
        query = urlencode({"run__id__exact": run.pk})
        lists = (reverse(f"admin:budgets_{name}_changelist") for name in ("call", "decision"))
        return format_html('<a href="{1}?{0}">Calls</a> · <a href="{2}?{0}">Refusals</a>', query, *lists)


@admin.register(Decision)
class DecisionAdmin(LedgerAdmin):
    list_display = ["task_ref", "account", "agent_id", "customer_id", "limit_name", "blocked", "count", "latest"]
    search_fields = ["task_ref", "agent_id", "customer_id", "account__name"]

    @admin.display(description="Latest (UTC)")
    def latest(self, decision: Decision) -> str:
        return moment(decision.last_ms)


@admin.register(Call)
class CallAdmin(LedgerAdmin):
    list_display = ["id", "account", "task_ref", "agent_id", "source", "state", "unit", "held", "charged", "created"]
    search_fields = ["task_ref"]
    search_help_text = "A run's whole task_ref."

    def get_search_results(
        self, request: HttpRequest, calls: QuerySet[Call], search_term: str
    ) -> tuple[QuerySet[Call], bool]:
        # Through the run, because only that is indexed.
        return calls.filter(run__in=Run.objects.filter(task_ref=search_term.strip())) if search_term else calls, False


@admin.register(Budget)
class BudgetAdmin(LedgerAdmin):
    list_display = [
        "id",
        "account",
        "scope",
        "subject",
        "period",
        "unit",
        "limit",
        "settled",
        "reserved",
        "unreconciled",
    ]
    search_fields = ["subject", "account__name"]


@admin.register(Entry)
class EntryAdmin(LedgerAdmin):
    list_display = ["id", "account", "kind", "call_id", "moves", "created"]


@admin.register(SpendPolicy)
class SpendPolicyAdmin(SupportAdmin):
    list_display = ["id", "account", "scope", "subject", "period", "limit_micros", "warn_percent"]
    search_fields = ["subject", "account__name"]


@admin.register(TopUp)
class TopUpAdmin(LedgerAdmin):
    list_display = ["run", "account", "limit_name", "unit", "amount", "status", "granted", "created"]
    list_select_related = ["account", "run"]
    search_fields = ["run__task_ref", "account__name"]
