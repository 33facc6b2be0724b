// How the page presents a game that it knows nothing about. A game's own module overrides parts of this.
// These modules explain and never decide: what is legal, and what happens, comes from the server.

import { el, token } from "../parts.js";

const HOW = "Click a piece to see where it can go, and then a marked square.";

/** A list of [icon, title, note], for the guide. An icon is a piece's letter, or any node. */
export function facts(rows) {
  const row = ([icon, title, note]) => el("li", icon && (icon.nodeType ? icon : token(icon)), el("span", el("b", title), el("small", note)));
  return el("ul.facts", rows.map(row));
}

export default {
  tagline: "",
  goals: { white: "", black: "" },
  endings: {}, // a sentence for each reason
  examples: {}, // positions to set up, by title
  notation: "",

  guide: () => [el("h3", "Playing"), el("p", HOW)],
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
    const button = (action) => ({ id: action.name, title: action.name, onclick: () => session.play(action) });
    return { text: session.myDecision ? HOW : "", controls: session.legal.filter((action) => !action.target).map(button) };
  },
  narrate: (played) => ({ text: played.notation }),
  gauge: ({ position }) => Object.entries(position.details).map((line) => line.join(": ")).join(" · "),
  alerts: () => [],
  badge: () => null,
  trays: () => [],
  /** Makes the fields of a position's text fit a board that was edited by hand. */
  tidy: (fields) => fields,
};
