from .content import build_report as build_report
from .formats import check_target as check_target
from .formats import render as render
from .formats import write_report as write_report
from .verdict import Decision as Decision
