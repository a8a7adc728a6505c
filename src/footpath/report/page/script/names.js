// Decodes, searches and abbreviates the names of pages and hosts.

const ENCODED_CHARACTER = /%20|%[C-F][0-9A-F](?:%[89AB][0-9A-F]){1,3}/gi;
// These are invisible or can reorder the text around them. Persian, Indic scripts and emoji need the joiners.
const UNSAFE_CHARACTER = /(?!\u200C|\u200D)[\p{C}\p{Zl}\p{Zp}]/gu;
const CONTEXT_LENGTH = 8; // The characters that an abbreviation may keep before the first distinguishing one.

const unicodeLabels = new Map();

/** Registers the Unicode forms of `xn--` host labels, as an object from the Punycode form. */
export function addUnicodeLabels(labels = {}) {
  for (const [label, text] of Object.entries(labels)) unicodeLabels.set(label, text);
}

function decodeCharacter(encoded) {
  try {
    return decodeURIComponent(encoded);
  } catch {
    return encoded; // The bytes are not UTF-8.
  }
}

/** Returns `name` with its percent-encoded characters and its Punycode host decoded. */
export function decodeName(name) {
  return name
    .replace(/^[^/]*/, (host) =>
      host.replace(/xn--[a-z0-9-]+/g, (label) => unicodeLabels.get(label) ?? label),
    )
    .replace(ENCODED_CHARACTER, decodeCharacter)
    .replace(UNSAFE_CHARACTER, (character) => encodeURIComponent(character.toWellFormed()));
}

function normalizeText(text) {
  return decodeName(text).normalize("NFKC").toLowerCase();
}

/** Returns the names that a search may mean exactly. A pasted URL may mean one with or without its query. */
function listExactNames(search) {
  const url = /^https?:\/\//i.test(search) && URL.parse(search);
  if (!url) return [normalizeText(search)];
  const host = url.hostname.replace(/^www\./, "");
  const targets = [url.pathname + url.search, url.pathname];
  return targets.flatMap((target) => [url.hostname + target, host + target, target]).map(normalizeText);
}

/** Returns a predicate on a list of names: do they contain every word of `search`, or the URL that it is? */
export function createMatcher(search) {
  const exactNames = listExactNames(search);
  if (exactNames.length > 1) return (names) => names.some((name) => exactNames.includes(normalizeText(name)));
  const words = exactNames[0].split(/\s+/);
  return (names) => {
    const text = names.map(normalizeText).join(" ");
    return words.every((word) => text.includes(word));
  };
}

/** Returns the `items` whose `name` or `text` matches `search`, with an exact match first. */
export function searchItems(items, search) {
  if (!search) return items;
  const [isMatch, exactNames] = [createMatcher(search), listExactNames(search)];
  const rank = ({ name }) => exactNames.indexOf(normalizeText(name)) + 1 || Infinity;
  return d3.sort(
    items.filter(({ name, text = "" }) => isMatch([name, text])),
    rank,
  );
}

/** Returns the `maxCount` items whose `name` shares the most bigrams with `search`. */
export function findSimilarItems(items, search, maxCount = 5) {
  const bigrams = new Set(d3.pairs(listExactNames(search).at(-1), (first, second) => first + second));
  const computeDistance = ({ name }) => {
    const text = normalizeText(name);
    return -d3.sum(bigrams, (bigram) => text.includes(bigram)) / (bigrams.size + text.length);
  };
  return d3.sort(items, computeDistance).slice(0, maxCount);
}

/** Returns the index of the first character that distinguishes `text` from every other of `texts`. */
function findDistinguishingIndex(text, texts) {
  const measurePrefix = (other) => {
    let index = 0;
    while (index < text.length && text[index] === other[index]) index++;
    return index;
  };
  return d3.max(texts, (other) => (other === text ? 0 : measurePrefix(other)));
}

/** Returns the start of the word at `index`, or of the last `CONTEXT_LENGTH` characters of a longer word. */
function findWordStart(text, index) {
  const limit = Math.max(0, index - CONTEXT_LENGTH);
  const separatorIndex = text.slice(limit, index).search(/[/?&=_ -][^/?&=_ -]*$/);
  return limit && separatorIndex >= 0 ? limit + separatorIndex : limit;
}

/**
 * Returns a map from each of `names` to a short form that differs from the others near its start.
 * `fits(text)` says whether a text can be shown whole. The end of one that cannot is clipped by CSS.
 */
export function abbreviateNames(names, fits) {
  const texts = [...new Set(names.map(decodeName))];
  const abbreviate = (text) => {
    if (fits(text)) return text;
    const index = findDistinguishingIndex(text, texts);
    const suffixStarts = [...text.matchAll(/[/?]/g)].map((match) => match.index);
    const isUniqueSuffix = (suffix) => texts.every((other) => other === text || !other.endsWith(suffix));
    const start = suffixStarts.find(
      (start) => fits(`…${text.slice(start)}`) && isUniqueSuffix(text.slice(start)),
    );
    const cut = start ?? findWordStart(text, index);
    return cut ? `…${text.slice(cut).toWellFormed()}` : text;
  };
  const abbreviations = new Map();
  for (const [abbreviation, group] of d3.group(texts, abbreviate)) {
    for (const text of group) {
      const start = findWordStart(text, findDistinguishingIndex(text, group));
      const end = findDistinguishingIndex(text, group) + CONTEXT_LENGTH / 2;
      const prefix = group.length > 1 ? `${start ? "…" : ""}${text.slice(start, end).toWellFormed()}` : "";
      abbreviations.set(text, prefix + abbreviation);
    }
  }
  return new Map(names.map((name) => [name, abbreviations.get(decodeName(name))]));
}
