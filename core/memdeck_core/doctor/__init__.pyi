from .run import run_checks as run_checks
from .trial_report import difference_lines as difference_lines
from .trial_report import score_lines as score_lines
from .trials import run_trials as run_trials
