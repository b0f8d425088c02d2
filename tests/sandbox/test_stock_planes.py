"""The stand-in for stock's control planes, as the checks of the commands see its work."""

from datetime import UTC, datetime

from hcp_controller.api.cluster import HostedCluster
from hcp_controller.api.kinds import ROUTE
from hcp_controller.report.problems.planes import SOURCES, plane_problems
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import survey
from hcp_controller.sandbox.objects import ClusterBuilder
from hcp_controller.sandbox.standins import Kubelet
from hcp_controller.sandbox.stock.planes import ControlPlanes


async def test_a_control_plane_is_well_once_its_router_runs_and_is_not_mended_while_paused(api, cluster):
    guest = ClusterBuilder(api.unique(), "one")
    parsed = HostedCluster.model_validate(await api.apply(guest.complete()))
    await api.play(ControlPlanes)

    async def finds(*codes):
        async with survey(SurveyOptions(kubeconfig=cluster.kubeconfig), SOURCES) as fleet:
            found = await plane_problems(fleet, parsed, datetime.now(UTC))
        assert tuple(each.code for each in found) == codes, found
        return True

    await api.eventually(lambda: finds("RouterDown"))
    await api.play(Kubelet)
    await api.eventually(finds)
    await api.apply(guest.hosted_cluster(spec={"pausedUntil": "true"}))

    async def stays_gone():  # the stand-in may not have seen the pause yet
        await api.delete(ROUTE, guest.control_plane_namespace, "ignition-server")
        return await finds("RouterMissingRoute")

    await api.eventually(stays_gone)
