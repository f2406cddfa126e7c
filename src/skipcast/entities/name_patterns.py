"""Pattern-based extraction of brand and show names that are in no gazetteer."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from skipcast.entities.lexicon import get_word_frequency, is_function_word
from skipcast.entities.words import Word, compute_key, encode_phonetic, join_words

MAX_BRAND_WORDS = 5
MAX_TITLE_WORDS = 7

SPONSOR_CREDIT = re.compile(
    r"\b((to (you|us)|sponsored|presented|supported|powered|provided|possible)( \w+){0,2} by|comes from"
    r"|(friends|folks|partners|ceo|founder)( over)? (at|of)|sponsors?( today)?( is)?|thanks?( you)? to"
    r"|introducing)( the)?$"
)
_TITLE_PREFIX = re.compile(r"\b(listen( now)? to|subscribe to|follow|episodes of|search for|find)$")
_TITLE_SUFFIX = re.compile(r"(now )?(wherever|every \w+day|starting|sponsored|on (\w+ ){0,4}(app|podcasts?|or)\b)")
_TOP_LEVEL_DOMAINS = {"com", "org", "net", "io", "ai", "co", "edu", "gov", "ca", "de", "fm", "tv", "app"}
_STOP_WORDS = {"dot", "com", "slash", "www", "visit", "code", "sponsor", "sponsoring", "learn"}
_PREFIXED_HOSTNAME = re.compile(r"(?:try|get|use|drink|eat|join|shop|choose)([a-z]{3,})")

WordSpan = tuple[int, int]


def extract_names(words: list[Word]) -> list[str]:
    """Return the name candidates in `words`, preferring spellings that keep the transcript's case and have spaces."""
    spans = {(start, stop) for start, stop in _iter_brand_spans(words) if _can_be_brand(words[start:stop])}
    spellings_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for start, stop in sorted(spans.union(iter_title_spans(words))):
        text = join_words(words[start:stop])
        name = re.sub(r"(?<!\S)[a-z]+(?!\S)", _capitalise_word, text)
        spellings_by_key[compute_key(name)][name] += 1 + 9 * (name == text) + 12 * (" " in name)
    for match in filter(None, map(_PREFIXED_HOSTNAME.fullmatch, find_hostnames(words))):
        spellings_by_key[match[1]][match[1].title()] += 1
    names = [
        spelling_counts.most_common(1)[0][0]
        for name_key, spelling_counts in spellings_by_key.items()
        if len(name_key) > 1
    ]
    return [name for name in names if not (name.endswith("'s") and compute_key(name)[:-1] in spellings_by_key)]


def correct_spelling(name: str, words: list[Word]) -> str:
    """Return `name` corrected to a letter-by-letter spelling in `words`, if any: "Jace, that's J-A-S-E"."""
    for is_letter, group in groupby(words, lambda word: len(word.key) == 1):
        spelling = "".join(word.key for word in group)
        if is_letter and len(spelling) > 3:
            for name_part in name.split():
                if compute_key(name_part) != spelling and encode_phonetic(compute_key(name_part)) == encode_phonetic(
                    spelling
                ):
                    return name.replace(name_part, spelling.title())
    return name


def iter_title_spans(words: list[Word]) -> Iterator[WordSpan]:
    """Yield the spans of show titles in phrases like "Listen to ... wherever you get your podcasts"."""
    for start in (i for i in range(len(words)) if _TITLE_PREFIX.search(get_left_context(words, i))):
        stop_indices = range(start + 1, len(words))[:MAX_TITLE_WORDS]
        stop = next(
            (i for i in stop_indices if _TITLE_SUFFIX.match(" ".join(word.key for word in words[i : i + 7]))), start
        )
        if stop > start and _is_single_phrase(words[start:stop]):
            yield start, stop


def find_hostnames(words: list[Word]) -> list[str]:
    return [word.key for index, word in enumerate(words) if is_domain_suffix(words, index + 1)]


def is_domain_suffix(words: list[Word], index: int) -> bool:
    """Return whether a suffix such as ".com" or "dot org" starts at `words[index]`."""
    keys = [word.key for word in words[index : index + 2]] + [""] * 2
    if keys[0] == "dot":
        return keys[1] in _TOP_LEVEL_DOMAINS
    return keys[0] in _TOP_LEVEL_DOMAINS and (words[index - 1].separator == "." or keys[0] == "com")


def get_left_context(words: list[Word], index: int) -> str:
    return " ".join(word.key for word in words[max(0, index - 6) : index])


def _iter_brand_spans(words: list[Word]) -> Iterator[WordSpan]:
    """Yield spans of `words` that are capitalised, rare and repeated, or next to a sponsor credit or domain suffix."""
    for has_capital, group in groupby(range(len(words)), lambda i: words[i].text != words[i].text.lower()):
        capitalised_indices = list(group) if has_capital else []
        yield from (
            (start, stop)
            for start in capitalised_indices
            for stop in range(start + 1, capitalised_indices[-1] + 2)[:MAX_BRAND_WORDS]
        )
    spans_by_key: dict[str, list[WordSpan]] = defaultdict(list)
    for index in range(len(words)):
        stop_indices = range(index + 1, len(words) + 1)
        if SPONSOR_CREDIT.search(get_left_context(words, index)):
            yield from ((index, stop) for stop in stop_indices[:MAX_BRAND_WORDS])
        if is_domain_suffix(words, index + 1):
            yield from ((start, index + 1) for start in range(index + 1)[-MAX_BRAND_WORDS:])
        for stop in stop_indices[:3]:
            spans_by_key["".join(word.key for word in words[index:stop])].append((index, stop))
    for text_key, spans in spans_by_key.items():
        yield from spans if len(spans) > 1 and get_word_frequency(text_key) < 0.4 else ()


def _can_be_brand(ngram: list[Word]) -> bool:
    is_spelt_out = len(ngram) > 1 and all(len(word.key) == 1 for word in ngram[:2])
    is_number = sum(word.text.isdigit() for word in ngram) >= min(2, len(ngram))
    has_stop_word = (
        is_function_word(ngram[0]) or is_function_word(ngram[-1]) or {word.key for word in ngram} & _STOP_WORDS
    )
    is_ascii = all(word.key.isascii() for word in ngram)  # A clause of Chinese is tokenised as one word.
    return is_ascii and _is_single_phrase(ngram) and not (has_stop_word or is_spelt_out or is_number)


def _is_single_phrase(ngram: list[Word]) -> bool:
    is_one_sentence = ngram[0].sentence_index == ngram[-1].sentence_index
    return is_one_sentence and all(word.separator in (" ", "-", "") for word in ngram[:-1])


def _capitalise_word(match: re.Match[str]) -> str:
    is_minor_word = match.start() and match[0] in ("a", "and", "at", "by", "for", "in", "of", "on", "the", "to")
    return match[0] if is_minor_word else match[0].title()
