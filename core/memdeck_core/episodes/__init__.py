"""Conversations as memory: messages become episodes, which fade, and facts, which do not.

Messages wait in the `queue`. The `worker` then runs three kinds of job on them: `segmentation`
cuts them into episodes, `facts` learns from each episode, and `reviews` rates the episodes that
`retrieval` gave out. The ratings decide an episode's `decay`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
