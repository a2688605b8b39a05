from celery import shared_task

from models_app.catalogs import catalog_fetch, catalog_keep_fresh
from models_app.checks.jobs import check_run, checks_sweep


@shared_task
def run_check(check_id: str) -> None:
    check_run(check_id)


@shared_task
def sweep_checks() -> None:
    checks_sweep()


@shared_task
def fetch_catalog(credential_id: str) -> None:
    catalog_fetch(credential_id)


@shared_task
def keep_catalog_fresh() -> None:
    catalog_keep_fresh()
