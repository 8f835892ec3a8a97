"""The dashboard, which is built with Textual.

`app` draws the first frame and `opening` opens the store behind it. Then `dashboard` shows one
of the `panes` at a time, and offers the `commands`. Whatever asks a question or changes the
store is a flow: see `flows`.
"""
