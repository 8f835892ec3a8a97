from .estimate import estimate_ranking as estimate_ranking
from .trials import difference_lines as difference_lines
from .trials import run_trials as run_trials
from .trials import score_lines as score_lines
