"""A stand-in for stock HyperShift, down to the certificates that each node boots with.

It follows what stock was measured to do, awkward parts included, and shares no code with the
controller's decisions. Stepping needs only a client's get, list, create, patch and delete.
Every `namespace` is that of the HostedClusters and NodePools, never a control plane's.

    stock = Stock(client)                       # or Stock(client, clock=..., token_values=...)
    await stock.settle("clusters")              # step every part until none has more to do
    for node in stock.machines.nodes("clusters", "workers"):
        assert fingerprints(ca_pem) <= node.certificates

To choose the order of events, step the parts yourself:

    await stock.copier.step_bundle("clusters")            # user-ca-bundle and the pull secret
    await stock.copier.step_merged("clusters")            # machine-config-server; `step` does both
    await stock.operator.step("clusters", "workers")      # one pass over one pool, or over all
    await stock.ignition.step("clusters")                 # build the payloads that are missing
    await stock.machines.advance("clusters", "workers")   # one move; False if there is none to make
    await stock.machines.step("clusters")                 # every move that can be made

    await stock.ignition.restart("clusters")              # rebuild every payload from the copies
    await stock.ignition.rotate("clusters")               # new token values, same payloads
    stock.operator.restart()                              # its janitor looks at every Secret again
    stock.machines.stall("clusters", "workers")           # nothing boots or upgrades until `resume`
    stock.machines.break_release("4.21.1", "no disk")     # its new Machines fail, and never boot
    await client.create(LEASE, live_lease("hypershift"))  # how the controller knows that stock runs

    stock.operator.rollouts("clusters", "workers")        # how often its hash changed; see `hashes`
    stock.machines.replaced("clusters", "workers")        # nodes replaced, or upgraded in place
    stock.machines.most_at_once                           # pools seen rolling at the same time

Beside `--mode manage`, `Stock(client, operator=False)` leaves the NodePool controller out of `settle`
and `run`. On a real API server, `await tasks.start(stock.run)` follows changes until cancelled.
"""

from hcp_controller.sandbox.stock.facade import Stock
from hcp_controller.sandbox.stock.ignition import IgnitionServer
from hcp_controller.sandbox.stock.lease import live_lease
from hcp_controller.sandbox.stock.machines import Machines, Node
from hcp_controller.sandbox.stock.operator import NodePoolOperator
from hcp_controller.sandbox.stock.payload import fingerprints

__all__ = ["IgnitionServer", "Machines", "Node", "NodePoolOperator", "Stock", "fingerprints", "live_lease"]
