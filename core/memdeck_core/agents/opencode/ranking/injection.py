"""Choosing which of its search results the plugin puts into a prompt.

The plugin guesses the kind of task from the user's message. That decides how much each category
of memory weighs, and how many memories are injected.
"""

import dataclasses
from itertools import accumulate, pairwise

from memdeck_core.adapter.ranking import AgentHit
from memdeck_core.agents.opencode.ranking.scores import PluginRanking
from memdeck_core.agents.opencode.settings import PluginInjection
from memdeck_core.config.agent import Profile
from memdeck_core.search.results import estimate_tokens

GENERAL = "general"

# Each keyword is looked for as a substring. "publish" counts twice in the plugin too.
_KEYWORDS = {
    "coding": "code,function,class,implement,debug,fix,refactor,api,bug,error,test,"
    "寫程式,程式,代碼,函數",
    "documentation": "doc,document,readme,comment,guide,tutorial,說明,文檔,文",
    "review": "review,review code,pull request,pr,merge,審查,檢視",
    "release": "release,publish,publish,deploy,version,build,npm,發布,版本",
}
_CATEGORIES = ("decision", "fact", "entity", "preference", "other")
_CATEGORY_WEIGHTS = {
    "coding": (1.5, 1.0, 1.2, 0.8, 0.5),
    "documentation": (1.4, 1.3, 1.2, 0.8, 0.5),
    "review": (1.2, 0.9, 1.0, 1.4, 0.5),
    "release": (1.5, 1.2, 1.3, 0.8, 0.5),
    GENERAL: (1.3, 1.0, 1.0, 0.9, 0.5),
}


def task_type(message: str) -> str:
    """Return the kind of task that the plugin takes the user's message for."""
    text = message.lower()
    counts = {}
    for task, keywords in _KEYWORDS.items():
        counts[task] = sum(1 for keyword in keywords.split(",") if keyword in text)
    best = max(counts, key=lambda task: counts[task])
    return best if counts[best] else GENERAL


def injected(ranking: PluginRanking) -> list[AgentHit]:
    """Return what an automatic recall injects, in the prompt's order and weighed by category."""
    task = task_type(ranking.query.text)
    injection = ranking.settings.injection
    profile = injection.profiles[task]
    candidates = ranking.top(2 * profile.max_memories, injection.floor)
    hits = [weighed(hit, task) for hit in candidates]
    hits.sort(key=lambda hit: -hit.score)
    above_floor = [hit for hit in hits if hit.score >= injection.floor]
    # The plugin's minimum can bring back hits that their category took under the floor.
    return hits[: _count_to_inject(above_floor, injection, profile)]


def weighed(hit: AgentHit, task: str) -> AgentHit:
    """Return the hit with its score weighed by what its category counts for in such a task."""
    weights = dict(zip(_CATEGORIES, _CATEGORY_WEIGHTS[task], strict=True))
    weight = weights.get(hit.category, 1.0)
    factors = {**hit.factors, "category": weight}
    return dataclasses.replace(hit, score=hit.score * weight, factors=factors)


def _count_to_inject(hits: list[AgentHit], injection: PluginInjection, profile: Profile) -> int:
    """Return how many hits come before the budget runs out or, if adaptive, the score drops."""
    hits = hits[: profile.max_memories]
    if injection.mode == "fixed":
        return len(hits)
    if injection.mode == "budget":
        token_totals = accumulate(estimate_tokens(hit.text) for hit in hits)
        stops = [total > profile.budget_tokens for total in token_totals]
    else:
        drops = (better.score - worse.score for better, worse in pairwise(hits))
        stops = [False, *(drop > injection.score_drop_tolerance for drop in drops)]
    for count, should_stop in enumerate(stops):
        if should_stop and count >= injection.min_memories:
            return count
    return max(injection.min_memories, len(hits))
