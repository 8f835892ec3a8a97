"""Which of its search results the plugin puts into a prompt."""

import dataclasses
from itertools import accumulate, pairwise

from memdeck_core.adapter.ranking import AgentHit
from memdeck_core.agents.opencode.ranking.scores import PluginRanking
from memdeck_core.agents.opencode.settings import PluginInjection
from memdeck_core.config.agent import Profile
from memdeck_core.search.tokens import estimate_tokens

GENERAL = "general"

# Each is looked for as a substring. "publish" counts twice in the plugin too.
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
    """The kind of task that the plugin takes the user's message for."""
    text = message.lower()
    found = {task: sum(w in text for w in words.split(",")) for task, words in _KEYWORDS.items()}
    best = max(found, key=found.__getitem__)
    return best if found[best] else GENERAL


def injected(ranking: PluginRanking) -> list[AgentHit]:
    """The rows that an automatic recall injects, in prompt order, scored with their category."""
    task, injection = task_type(ranking.query.text), ranking.settings.injection
    profile = injection.profiles[task]
    weights = dict(zip(_CATEGORIES, _CATEGORY_WEIGHTS[task], strict=True))
    found = ranking.top(2 * profile.max_memories, injection.floor)
    hits = [_weighted(hit, weights.get(hit.category, 1.0)) for hit in found]
    hits.sort(key=lambda hit: -hit.score)
    return hits[: _how_many([h for h in hits if h.score >= injection.floor], injection, profile)]


def _weighted(hit: AgentHit, weight: float) -> AgentHit:
    factors = {**hit.factors, "category": weight}
    return dataclasses.replace(hit, score=hit.score * weight, factors=factors)


def _how_many(hits: list[AgentHit], injection: PluginInjection, profile: Profile) -> int:
    hits = hits[: profile.max_memories]
    if injection.mode == "fixed":
        return len(hits)
    if injection.mode == "budget":
        spent = accumulate(estimate_tokens(hit.text) for hit in hits)
        stops = [total > profile.budget_tokens for total in spent]
    else:
        drops = (better.score - worse.score for better, worse in pairwise(hits))
        stops = [False, *(drop > injection.score_drop_tolerance for drop in drops)]
    least = injection.min_memories
    return max(least, next((i for i, stop in enumerate(stops) if stop and i >= least), len(hits)))
