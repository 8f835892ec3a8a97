"""The colour of each verdict."""

from memdeck_core.health import Verdict

VERDICT_STYLES = {
    Verdict.WARNING: "$error",
    Verdict.WATCH: "$warning",
    Verdict.NO_DATA: "$text-muted",
    Verdict.HEALTHY: "$success",
}
