"""Executes one run of a schedule: `python -m recsys_flows.servers.scheduled_run FLOW_RUN_ID`."""

import logging
import sys
from contextlib import suppress
from uuid import UUID

from recsys.errors import RecsysError
from recsys_flows.servers.abandoned import hold
from recsys_flows.servers.connection import connected, prefect_api


def execute(flow_run_id: UUID) -> None:
    from prefect.client.orchestration import get_client
    from prefect.client.schemas import SetStateStatus, StateType
    from prefect.exceptions import ObjectNotFound
    from prefect.flow_engine import run_flow
    from prefect.states import Failed, Pending

    from recsys_flows.servers.url_secrets import restore

    # The run is gone if its schedule has just been paused or removed.
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        # Another runner may have been first, or still be on this schedule's last run.
        if client.read_flow_run(flow_run_id).state_type != StateType.SCHEDULED:
            return
        if client.set_flow_run_state(flow_run_id, Pending()).status != SetStateStatus.ACCEPT:
            return
        hold(flow_run_id)
        run = client.read_flow_run(flow_run_id)
        assert run.deployment_id
        parameters = restore(client.read_deployment(run.deployment_id).name, run.parameters)
        try:
            with connected():
                from recsys_flows.retraining import retrain

                run_flow(retrain, flow_run=run, parameters=parameters, return_type="state")
        except RecsysError as error:
            client.set_flow_run_state(flow_run_id, Failed(message=str(error)))


if __name__ == "__main__":
    logging.getLogger("recsys").setLevel(logging.INFO)
    with prefect_api():
        execute(UUID(sys.argv[1]))
