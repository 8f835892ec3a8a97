"""One file a check. Every `Examination` declared in this package is run."""
