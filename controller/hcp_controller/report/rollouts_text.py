"""Puts what a FleetRollout holds into words that are safe to show."""

import json
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator

from hcp_controller.fleet.logins import without_logins
from hcp_controller.kube.objects import Obj, dig
from hcp_controller.telemetry.terminal import visible_line


def plain(text: str) -> str:
    """One line with no password, in which nothing acts on a terminal."""
    return visible_line(without_logins(text))


Text = Annotated[str, AfterValidator(plain)]


def describe_change(change: Obj) -> str:
    for field, kind in (("nodePool", "NodePool"), ("hostedCluster", "HostedCluster")):
        if patch := change.get(field):
            image = dig(patch, "release", "image")
            if patch == {"release": {"image": image}}:
                return f"{kind} release {image}"
            return without_logins(f"{kind} patch {json.dumps(patch, ensure_ascii=False)}", patch)
    if bundle := change.get("trustBundle"):
        steps = _steps(bundle.get("add", "").count("-----BEGIN CERTIFICATE"), len(bundle.get("remove", ())))
        return f"trust bundle: {steps}" + (", by force" if bundle.get("force") else "")
    observed = change.get("observed") or {}
    edit = f"observed edit of {', '.join(observed.get('inputs', ())) or 'shared inputs'}"
    steps = _steps(len(observed.get("added", ())), len(observed.get("removed", ())))
    return f"{edit}: {steps}" if steps else edit


def _steps(added: int, removed: int) -> str:
    return ", ".join(
        f"{verb} {count} certificate{'s' * (count != 1)}"
        for verb, count in (("add", added), ("remove", removed))
        if count
    )


def rough_duration(duration: timedelta) -> str:
    """Its two largest units, such as 2h05m."""
    minutes, seconds = divmod(max(round(duration.total_seconds()), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
