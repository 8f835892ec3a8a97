from .finding import Finding as Finding
from .finding import Severity as Severity
from .fixing import plan_dismiss as plan_dismiss
from .fixing import plan_fix as plan_fix
from .fixing import plan_reopen as plan_reopen
from .scan import Findings as Findings
from .scan import by_keys as by_keys
from .scan import scan_all as scan_all
