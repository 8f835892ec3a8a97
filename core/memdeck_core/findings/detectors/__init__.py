"""One module for each detector. A public `Detector` in any of them joins the scan."""
