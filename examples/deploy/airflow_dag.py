"""Brings the tables up to date every hour, and then runs what reads them. docs/how-to/deploy.md has the steps."""

from datetime import datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

SETTINGS = {"SETTINGS": "{{ var.value.stagemerge_settings }}"}

with DAG("stagemerge", schedule="@hourly", start_date=datetime(2026, 1, 1), catchup=False, max_active_runs=1):
    # It succeeds only if all that the sources had at its start is in the tables.
    catch_up = BashOperator(
        task_id="catch_up",
        bash_command='stagemerge run --config "$SETTINGS" --until-caught-up --max-duration 45m',
        env=SETTINGS,
        append_env=True,
        execution_timeout=timedelta(minutes=55),
    )
    # Put your own steps here, such as `dbt build`.
    report = BashOperator(
        task_id="report",
        bash_command='stagemerge status --config "$SETTINGS"',
        env=SETTINGS,
        append_env=True,
    )
    catch_up >> report
