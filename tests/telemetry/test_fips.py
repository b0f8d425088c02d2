import re

from tests.support.paths import ROOT


def test_the_controller_names_no_hash_that_fips_mode_refuses_or_retires():
    refused = re.compile(r"\b(?:blake2[bs]|md5|sha1|uuid[35])\b", re.IGNORECASE)
    files = [path for folder in ("controller", "queue") for path in (ROOT / folder).rglob("*.py")]
    assert files
    assert [
        path.name for path in files if "sandbox" not in path.parts and refused.search(path.read_text())
    ] == []
