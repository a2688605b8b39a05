from celery import shared_task

from models_app.checks.jobs import check_run, checks_sweep


@shared_task
def run_check(check_id: str) -> None:
    check_run(check_id)


@shared_task
def sweep_checks() -> None:
    checks_sweep()
