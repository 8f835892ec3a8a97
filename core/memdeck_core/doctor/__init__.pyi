from .checks import check_conversations as check_conversations
from .run import all_checks as all_checks
from .run import run_checks as run_checks
from .trials import difference_lines as difference_lines
from .trials import run_trials as run_trials
from .trials import score_lines as score_lines
