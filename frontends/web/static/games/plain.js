// How the page presents a game that it knows nothing about. A game's own module overrides parts of this.
// These modules explain and never decide: what is legal, and what happens, comes from the rules, through api.js.

import { el, token } from "../parts.js";

const HOW = "Click a piece to see where it can go, and then a marked square.";
const HOW_TO_PLACE = "Click a marked square.";

/** A list of [icon, title, note], for the guide. An icon is a piece's letter, or any node. */
export function facts(rows) {
  const row = ([icon, title, note]) => el("li", icon && (icon.nodeType ? icon : token(icon)), el("span", el("b", title), el("small", note)));
  return el("ul.facts", rows.map(row));
}

export const MOVER = { name: "mover", title: "To play", at: 1, kind: "menu", options: () => ({ w: "White", b: "Black" }) };

export default {
  tagline: "",
  variantTagline: () => "", // from its rules
  goals: { white: "", black: "" },
  // A sentence for each reason. A game's module adds its own to these.
  endings: {
    declared: "The record ends here, by resignation, on time or by agreement.",
    forfeit: "The other side forfeited: it crashed, ran out of time or chose an illegal action.",
  },
  examples: {}, // positions to set up, by title
  notation: "",

  guide: () => [el("h3", "Playing"), el("p", `${HOW} An action that names no square has a button.`)],
  lesson() { return this.guide(); },

  /** The selections from which a click on an action's target plays it. `null` is no selection. */
  origins: (action) => (action.target ? [action.source && action.source !== action.target ? action.source : null] : []),
  /** How its target is marked meanwhile. */
  mark: (action, { position }) => ({ style: position.board[action.target] ? "fight" : "step", label: action.name }),
  /** For when several actions share a target, and for hints. */
  question: (action) => `What shall happen on ${action.target}?`,
  option: (action) => ({ title: action.name, summary: action.name }),

  /** The prompt's `text`, and perhaps its `title`, `urgent` and `controls`. */
  advise(session) {
    const button = (action) => ({ id: action.name, title: action.name, style: "third", onclick: () => session.play(action) });
    return { text: session.offered(null).length ? HOW_TO_PLACE : session.legal.some((action) => action.target) ? HOW : "", controls: session.legal.filter((action) => !action.target).map(button) };
  },
  narrate: (played) => ({ text: played.notation }),
  /** A line above the prompt, and the [title, value] pairs to list under the board. */
  gauge: () => [],
  details: (position) => Object.entries(position.details),
  alerts: () => [],
  badge: () => null,
  trays: () => [],
  /** The set-up's controls. Each edits field `at` of a position's text, and is of a `kind` in setup.js. */
  fields: () => [MOVER],
  /** Makes the other fields fit, after field `at` was edited. It also gets `{at, before, rules}`. */
  tidy: (fields) => fields,
};
