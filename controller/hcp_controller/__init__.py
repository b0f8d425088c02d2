"""A Kubernetes controller for fleets of HyperShift hosted clusters.

What keeps working from one release to the next:

- the commands, their flags and variables, their exit statuses and their JSON;
- the metrics, the annotations and labels, the state stored in clusters, and the chart's values;
- the libraries `hcp_queue` and `hcp_controller.trust`;
- every name in an `__all__` or in the docs, and every name without an underscore outside `nodepool`.

`nodepool` is the controller's own business. A module or name that moves within it stays importable at its
old path, as does what was in `cli.reports`: see `_forwards`.
"""

from hcp_controller import _forwards

_forwards.install()
