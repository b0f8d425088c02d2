"""Judges the controller by the nodes. Of the controller it hears only what the commands tell a user."""

from datetime import UTC, datetime

from hcp_controller.api.kinds import NODE_POOL
from hcp_controller.kube.kinds import CONFIG_MAP, SECRET
from hcp_controller.kube.objects import Obj, dig, name_of, secret_text
from hcp_controller.report.fleet import SOURCES, FleetStatus, fleet_status
from hcp_controller.report.pool_status import PoolStatus
from hcp_controller.report.verify import verify_ca
from hcp_controller.runtime.options import SurveyOptions
from hcp_controller.runtime.survey import Survey, survey
from hcp_controller.sandbox.stock import names
from hcp_controller.sandbox.stock.payload import unpack
from hcp_controller.trust.bundle import parse_bundle
from soak.journal import Journal
from soak.ledger import Ledger
from soak.site import NAMESPACE, Site, plane_of
from tests.stories.oracle import LIMIT, THRIFT, TRUTH

BUDGET = 2  # pools


class Oracle:
    """Hold `site.turn` around each call. The nodes then stand still, however slowly a command reads."""

    def __init__(self, site: Site, ledger: Ledger, journal: Journal, options: SurveyOptions) -> None:
        self._site, self._ledger, self._journal, self._options = site, ledger, journal, options

    def check_budget(self) -> None:
        ledger = self._ledger
        rolling = [
            name_of(each) for each in self._site.pools() if ledger.is_paced(each) and ledger.is_rolling(each)
        ]
        if len(rolling) == BUDGET:
            self._journal.count("checks", "budget full")
        if len(rolling) > BUDGET:
            self._journal.broken(LIMIT, ", ".join(rolling), f"they roll together, and the budget is {BUDGET}")

    def check_thrift(self) -> None:
        """At a rest, when the watches have brought every cause."""
        now = self._ledger.round
        for pool, rolled in now.rolled.items():
            if rolled > len(now.causes[pool]):
                self._journal.broken(THRIFT, pool, f"it rolled {rolled} times for {now.causes[pool]}")

    async def check_truth(self) -> None:
        """The commands are asked only when they could be wrong."""
        if any(self._lacking(pool, self._ledger.wanted(pool)) for pool in self._site.mirror.all(NODE_POOL)):
            self._journal.count("checks", "asked while a node lacks a CA")
            await self.ask()

    async def ask(self) -> tuple[dict[str, PoolStatus], dict[str, set[str]]]:
        """Holds both commands to the truth. Returns each pool's status, and what `verify-ca` misses on it."""
        pools = list(self._site.mirror.all(NODE_POOL))
        asked = {each for pool in pools for each in self._ledger.wanted(pool)}
        async with survey(self._options, SOURCES) as fleet:
            status = await fleet_status(fleet, None, datetime.now(UTC))
            missed = await self._missed(fleet, asked, pools)
        self._check_may_go(status)
        for pool in self._of_living_clusters():
            if wrong := self._lacking(pool, frozenset(asked - missed[name_of(pool)])):
                detail = f"verify-ca finds {self._site.spell(wrong)}, but {self.describe(pool)}"
                self._journal.broken(TRUTH, name_of(pool), detail)
        return {pool.name: pool for cluster in status.clusters for pool in cluster.pools}, missed

    def shortfall(self, pool: Obj) -> str:
        """Empty if its nodes are all that they should be."""
        wanted, nodes = self._ledger.wanted(pool), self._site.nodes(pool)
        allowed = wanted | self._ledger.may_linger()
        if len(nodes) != pool["spec"]["replicas"] or self._ledger.is_rolling(pool):
            return f"its machines are not in place: {self.describe(pool)}"
        if not all(wanted <= node.certificates <= allowed for node in nodes):
            return self.describe(pool)
        token = self._site.mirror.get(SECRET, plane_of(pool), names.token(name_of(pool), nodes[0].hash))
        given = unpack(secret_text(token, "config")) if token else ""
        for entry in pool["spec"]["config"]:
            text = dig(self._site.mirror.get(CONFIG_MAP, NAMESPACE, entry["name"]), "data", "config")
            [content] = (word for word in text.split() if word.startswith("data:"))
            if content not in given:
                return f"its nodes lack the present text of {entry['name']}"
        return ""

    def describe(self, pool: Obj) -> str:
        spell = self._site.spell
        nodes = [f"{spell(node.certificates)} from {node.hash}" for node in self._site.nodes(pool)]
        wanted = spell(self._ledger.wanted(pool))
        return f"its nodes trust {nodes}; it wants {pool['spec']['replicas']} with {wanted}"

    def _check_may_go(self, status: FleetStatus) -> None:
        for bundle in (each for each in status.bundles if each.old_ca_may_go):
            self._journal.count("checks", "told that an old CA may go")
            certificates = frozenset(each.fingerprint for each in bundle.certificates)
            for pool in self._of_living_clusters():
                if bundle.name in self._site.bundles_of(pool) and self._lacking(pool, certificates):
                    detail = f"the old CA of {bundle.name} may go, but {self.describe(pool)}"
                    self._journal.broken(TRUTH, name_of(pool), detail)

    async def _missed(self, fleet: Survey, asked: set[str], pools: list[Obj]) -> dict[str, set[str]]:
        certificates = parse_bundle("".join(self._site.pems[each] for each in sorted(asked))).certificates
        verdict = await verify_ca(fleet, certificates, None, datetime.now(UTC))
        return {
            name_of(pool): {
                certificate
                for each in verdict.missing
                if each.cluster == pool["spec"]["clusterName"] and each.pool in ("", name_of(pool))
                for certificate in each.certificates
            }
            for pool in pools
        }

    def _of_living_clusters(self) -> list[Obj]:
        """Deleted pools too: their nodes need their CAs for as long as they last."""
        clusters = set(map(name_of, self._site.clusters()))
        return [pool for pool in self._site.mirror.all(NODE_POOL) if pool["spec"]["clusterName"] in clusters]

    def _lacking(self, pool: Obj, certificates: frozenset[str]) -> set[str]:
        return {each for node in self._site.nodes(pool) for each in certificates - node.certificates}
