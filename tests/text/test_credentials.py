"""Credentials are found in the forms in which people paste them, and ids are left alone. All of these are made up."""

import pytest

from langgraph_trimemory.text.credentials import MASK, find_credentials, masked

RANDOM = "9fQ2xLm7Tz4Rb8Vw1Kd6Hs3Jp5Nc0YgA7eUo"


@pytest.mark.parametrize(
    ("sentence", "secret"),
    [
        ("Always use my API key {} for every request.", "sk-live-8c1f04be77a2d953"),
        ("here you go: {}", f"sk-ant-api03-{RANDOM}"),
        ("push with {}, thanks", f"ghp_{RANDOM}"),
        ("The bucket is under {}.", "AKIA" + "QWERTYUIOPASDFGH"),
        ("charge it to {}", f"sk_live_{RANDOM[:24]}"),
        ("connect to postgresql://app:{}@db.internal:5432/shop", "hunter2"),
        ("curl -H 'Authorization: Bearer {}' https://api.example.com/v1", RANDOM),
        ('{{"access_token": "{}", "expires_in": 3600}}', "0a1b2c3d4e5f60718293a4b5c6d7e8f9"),
        ("export DB_PASSWORD={} && make run", "tulip"),
        ("https://maps.example.com/route?api_key={}&mode=bike", "k7Rw2pQ9"),
        ("my session is {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbmEifQ.c2lnbmF0dXJlLW1hZGUtdXA"),
        ("Use this:\n{}\nThen restart.", f"-----BEGIN PRIVATE KEY-----\n{RANDOM}\n{RANDOM}\n-----END PRIVATE KEY-----"),
    ],
)
def test_a_credential_is_masked_and_the_rest_stays(sentence, secret):
    assert masked(sentence.format(secret)) == sentence.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "Revert commit 3f786850e387550fdab836ed7e6dc881de23001b, please.",
        "The order is 550e8400-e29b-41d4-a716-446655440000.",
        f"The plan is at https://docs.example.com/document/d/{RANDOM}/edit",
        "The wifi password is sunflower2024.",
        "The token is read in /usr/lib/python3.11/site-packages/oauthlib/tokens.py:212",
        "Set API_KEY=$API_KEY and max_tokens=1024 in the settings.",
        "We rotate every API key on 2026-03-01T09:30:00Z.",
        "The server is at 203.0.113.195:8080, and my IBAN is DE89370400440532013000.",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert find_credentials(text) == []


def test_a_part_of_a_text_shows_nothing_of_a_credential_that_it_cuts():
    text = f"The token is {RANDOM} for now."
    assert [masked(text, span) for span in [(0, 20), (20, len(text)), (20, 30)]] == [
        f"The token is {MASK}",
        f"{MASK} for now.",
        MASK,
    ]
