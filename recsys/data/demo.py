"""The default data: small, synthetic, and in need of no network."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from recsys.data.interactions import Interactions
from recsys.data.synthetic import GENRES, synthetic

NOTE = "The demo data is synthetic: its users, films and ratings are generated from a seed."

_SUBJECTS = {
    "Action": "Pursuit Strike Getaway",
    "Animation": "Penguin Balloon Teapot",
    "Comedy": "Wedding Roommate Mix-Up",
    "Crime": "Heist Alibi Informant",
    "Documentary": "Glacier Archive Harvest",
    "Drama": "Inheritance Promise Verdict",
    "Fantasy": "Dragon Kingdom Spell",
    "Horror": "Cellar Haunting Crypt",
    "Musical": "Serenade Encore Chorus",
    "Romance": "Letter Kiss Rendezvous",
    "Sci-Fi": "Orbit Android Nebula",
    "Western": "Outlaw Canyon Stagecoach",
}
_ADJECTIVES = "Last Silent Crimson Hidden Second Broken Golden Midnight Distant Little Lost Winter"
_OCCUPATIONS = ["artist", "engineer", "nurse", "student", "teacher", "writer"]


def demo(seed: int = 0) -> Interactions:
    """20,000 synthetic ratings of about 400 made-up films, by 500 made-up users."""
    data = synthetic(users=500, items=420, ratings=20_000, seed=seed)
    rng = np.random.default_rng([seed, 1])
    return replace(
        data,
        item_attributes=_films(data.items.ids.tolist(), rng),
        user_attributes=_viewers(data.users.ids.tolist(), rng),
    )


def _films(ids: list[str], rng: np.random.Generator) -> pd.DataFrame:
    genres = list(_SUBJECTS)
    names = [
        rng.permutation([" ".join(words) for words in product(_ADJECTIVES.split(), nouns.split())])
        for nouns in _SUBJECTS.values()
    ]
    films = []
    for number in map(int, ids):
        rank, genre = divmod(number, GENRES)
        year = int(rng.integers(1970, 2020))
        labels = {genres[genre], genres[rng.integers(GENRES) if rng.random() < 0.3 else genre]}
        films.append((f"The {names[genre][rank]} ({year})", "|".join(sorted(labels)), float(year)))
    return pd.DataFrame(films, index=ids, columns=["title", "genres", "year"])


def _viewers(ids: list[str], rng: np.random.Generator) -> pd.DataFrame:
    favourite = np.array(ids, int) % GENRES
    return pd.DataFrame(
        {
            "age": np.rint(rng.normal(24 + 3 * favourite, 6)).clip(18),
            "gender": rng.choice(["F", "M"], len(ids)),
            "occupation": rng.choice(_OCCUPATIONS, len(ids)),
        },
        index=ids,
    )
