"""Every `APIRouter` in this package's modules is served, behind the token and the limits."""
