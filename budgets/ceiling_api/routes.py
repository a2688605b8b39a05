from starlette.routing import Route

from budgets.ceiling_api import reports, spending, tasks
from budgets.ceiling_api.endpoint import Endpoint

# A task_ref may hold slashes, so the method tells /tasks/a/ceiling from the task "a/ceiling".
routes = [
    Route("/preflight", Endpoint(spending.preflight, for_leases=True), methods=["POST"]),
    Route("/events", Endpoint(spending.record, for_leases=True), methods=["POST"]),
    Route("/tasks", Endpoint(tasks.list_tasks), methods=["GET"]),
    Route("/tasks/{ref:path}", Endpoint(tasks.get_task, for_leases=True), methods=["GET"]),
    Route("/tasks/{ref:path}/ceiling", Endpoint(spending.set_ceiling, for_leases=True), methods=["PUT"]),
    Route("/budget", Endpoint(spending.get_budget), methods=["GET"]),
    Route("/budget", Endpoint(spending.set_budget), methods=["PUT"]),
    Route("/checkpoint", Endpoint(spending.checkpoint), methods=["POST"]),
    Route("/step", Endpoint(spending.step), methods=["POST"]),
    Route("/decisions", Endpoint(reports.decisions), methods=["GET"]),
    Route("/customers", Endpoint(reports.customers), methods=["GET"]),
    Route("/usage", Endpoint(reports.usage), methods=["GET"]),
]
