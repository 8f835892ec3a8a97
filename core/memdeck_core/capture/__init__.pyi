from .quarantine import plan_discard as plan_discard
from .quarantine import plan_release as plan_release
from .quarantine import quarantined as quarantined
from .tables import tidy as tidy
from .triggers import Timer as Timer
