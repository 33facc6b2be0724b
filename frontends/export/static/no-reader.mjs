// This game brought no reader for its notation. Replace this function with one that returns
// { board, counters }, as README.md describes them, or give the bot such objects in place of text.

export function readPosition(text, { legal, rules, readBoard }) {
  throw new Error("this bundle's position.mjs has no reader for the game; pass { board, counters } instead");
}
