"""Which dotted words are known not to be hosts.

`status.version` and `status.example` have the same shape, and any word may be a private TLD. So these
are allow-lists: a word that none of them claims is treated as a host.
"""

import re
import sys


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_API_GROUPS = frozenset(
    f"{name}.{domain}"
    for domain, names in {
        "openshift.io": """hypershift managed.hypershift component.hypershift route haproxy.router config
            operator machine machineconfiguration image security performance tuned agent-install
            capi-provider.agent-install""",
        "x-k8s.io": "cluster infrastructure.cluster bootstrap.cluster controlplane.cluster",
        "k8s.io": """admissionregistration apiextensions apiregistration authentication authorization
            rbac.authorization certificates coordination discovery events meta networking scheduling
            flowcontrol.apiserver""",
        "coreos.com": "monitoring",
        "hcp-controller.io": "fleet",
    }.items()
    for name in names.split()
)
# Only before a slash, as the prefix of a label or annotation key.
_KEY_PREFIX = re.compile(
    r"(?:(?:app|kubectl|deployment|node|node-role|topology|service|service\.beta|external-dns\.alpha)\.)?"
    r"kubernetes\.io|(?:[a-z]+\.)?(?:cluster\.x-k8s|hypershift\.openshift)\.io|(?:release\.)?openshift\.io"
)
_RESOURCE_OR_KIND = re.compile(r"[a-z]+s|(?:[A-Z][a-z]+)+")
_FIXED = _words(
    "e.g i.e deployments.apps replicasets.apps statefulsets.apps Deployment.apps poddisruptionbudgets.policy"
)

# None of these is a public TLD. `py` is Paraguay's, so it has a stricter rule below.
_EXTENSIONS = _words("cer cfg conf crt der gz ign json key kubeconfig lock log p7b pem tar toml txt yaml yml")

_FIELD_ROOTS = _words("spec status metadata")
_FIELDS = _FIELD_ROOTS | _words(
    """address affinity agent annotations arch aws azure bootstrap conditions config configuration containers
    controller data dns endpoint etcd finalizers fips generation history host hostname image ingress items
    key kind kubevirt labels management max message min name namespace networking paused platform port
    ports proxy reason release replace replicas route selector service services state strategy taints
    template tls to tolerations type uid value version volumes"""
)
_CAMEL_CASE = re.compile(r"[a-z]{2,}+(?:[A-Z]++[a-z0-9]*+)++")

# Versions, decimals, durations and the seconds of a timestamp. Four numbers would be an address.
_NUMBER = re.compile(
    r"[\w-]*\d(?:\.\d++){1,2}(?:Z|[mnµu]?s|[mh]|[KMG]i?B?|e-?\d*+)?"
    r"(?:-(?:0\.(?:nightly|ci|okd)|(?:rc|ec|fc|alpha|beta)\.\d++|\d++|multi|x86_64|aarch64|ppc64le|s390x))*+"
)
_LONGEST_NAME = 253


def is_readable(word: str, before: str, after: str) -> bool:
    """Judge a dotted word, given the two characters on either side of it."""
    if len(word) > _LONGEST_NAME:
        return False
    if _NUMBER.fullmatch(word) or _is_source_file(word, before):
        return True
    if re.match(r":\d", after):
        return False  # only hosts have ports
    return (
        word in _FIXED
        or _is_api_name(word, after)
        or _is_file(word)
        or _is_field_path(word, before)
        or _is_python_name(word, after)
    )


def _is_api_name(word: str, after: str) -> bool:
    first, _, rest = word.partition(".")
    return bool(
        word in _API_GROUPS
        or (rest in _API_GROUPS and _RESOURCE_OR_KIND.fullmatch(first))
        or (after.startswith("/") and _KEY_PREFIX.fullmatch(word))
    )


def _is_file(word: str) -> bool:
    """A dotted stem is refused, because certificates are often named after their host."""
    labels = word.split(".")
    if labels[-1] not in _EXTENSIONS:
        return False
    while len(labels) > 1 and labels[-1] in _EXTENSIONS:
        labels.pop()
    return len(labels) == 1 or bool(_NUMBER.fullmatch(".".join(labels)))


def _is_source_file(word: str, before: str) -> bool:
    return word.partition(".")[2] == "py" and before.endswith("/") and before != "//"


def _is_field_path(word: str, before: str) -> bool:
    labels = word.split(".")
    if labels[0] not in _FIELD_ROOTS and before != "].":
        return False
    return all(label in _FIELDS or label.isdigit() or _CAMEL_CASE.fullmatch(label) for label in labels)


def _is_python_name(word: str, after: str) -> bool:
    """A loaded module, something defined in one, or a call such as `Worker.run()`."""
    module, _, attribute = word.rpartition(".")
    defined = getattr(sys.modules.get(module), "__dict__", ())
    return after == "()" or word in sys.modules or (attribute[0].isupper() and attribute in defined)
