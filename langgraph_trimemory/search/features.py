"""The features by which chunks are ranked, and the one vector that weighs them.

A table of features has a column for each name, with a value for each chunk. A chunk's score is the weighted sum of its
row, in standard deviations over the archive, so one vector serves every encoder. `benchmarks/features.py` measures
what each feature earns.
"""

from collections.abc import Iterable

import numpy as np

from langgraph_trimemory.search.vectors import Floats, Mask

Features = dict[str, Floats | Mask]  # [n] for each name. A feature that is left out is 0 for every chunk

WEIGHTS = {
    # How well the chunk matches a message that searches.
    "tokens": 0.625,  # each of the message's tokens takes its best match in the chunk
    "meaning": 0.125,  # the cosine of the two texts' mean vectors
    "keywords": 0.25,  # BM25
    "unread_keywords": 1.0,  # BM25, where the encoder cannot read one of the two texts
    "embedding": 0.3,  # the cosine by the application's own embeddings, if it has any
    "unread_embedding": 0.7,  # the same, where the encoder cannot read one of the two texts
    "like_the_best": 0.2,  # the cosine with the best matches
    "own_match": 1.0,  # what the best matches of a follow-up's own words lack of their full score
    # Whose words the message asks for, and from when.
    "named_speaker": 2.0,
    "your_words": 0.7,  # "what did you suggest?"
    "my_words": 0.7,  # "where do I live?"
    "wordy_reply": -4.0,  # for each e-fold by which the assistant writes more than the user
    "year": 0.7,
    "month": 2.0,
    "day": 1.0,  # or a period such as "last week", or a conversation
    # What resonance adds.
    "after_match": 0.35,
    "before_match": 0.25,
    "theme": 1.0,  # agreement with what keeps coming up
    # What the chunk is worth in a prompt.
    "that_talk": 20.0,  # "what did we discuss yesterday?" It outweighs whatever "discuss" happens to match
    "short_question": -0.8,  # it states nothing
    "length": -0.35,  # for each e-fold: two short chunks have a better chance than one long one
    "echo": -0.2,  # for each near copy that is ahead of it
    "same_day": -6.0,  # for each e-fold of the chunks of its day that are ahead of it, if the question is broad
}


def weigh(features: Features, count: int) -> Floats:
    """Return the weighted sum of the features for each of `count` chunks."""
    scores = np.zeros(count, np.float32)
    for name, column in features.items():
        scores += np.float32(WEIGHTS[name]) * column
    return scores


def mix(tables: Iterable[tuple[float, Features]]) -> Features:
    """Return the sum of several tables, each multiplied by its share."""
    mixed: Features = {}
    for share, features in tables:
        for name, column in features.items():
            part = np.float32(share) * column
            if name in mixed:
                part += mixed[name]
            mixed[name] = part
    return mixed
