from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.routing import Route

from budgets.ceiling_api import reports, requests, spending, tasks
from budgets.ceiling_api.endpoint import Endpoint


class RowId(IntegerConvertor):
    # As long as our ids are, so that a task_ref such as "jobs/requests/7" stays a task_ref.
    regex = "[0-9]{13,18}"


register_url_convertor("row", RowId())

# A task_ref may hold slashes, so the method tells /tasks/a/ceiling from the task "a/ceiling".
routes = [
    Route("/preflight", Endpoint(spending.preflight, for_leases=True), methods=["POST"]),
    Route("/events", Endpoint(spending.record, for_leases=True), methods=["POST"]),
    Route("/tasks", Endpoint(tasks.list_tasks), methods=["GET"]),
    Route("/tasks/{ref:path}/requests", Endpoint(requests.create, for_leases=True), methods=["POST"]),
    Route("/tasks/{ref:path}/requests/{request_id:row}", Endpoint(requests.get, for_leases=True), methods=["GET"]),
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
