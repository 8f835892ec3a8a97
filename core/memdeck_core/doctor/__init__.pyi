from .checks import check_conversations as check_conversations
from .run import all_checks as all_checks
from .run import run_checks as run_checks
