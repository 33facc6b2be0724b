// A board of buttons, for the mouse, a finger or the arrow keys. It knows no rules.

import { el, fill, grid, nameOf, piece, sideOf, sprite } from "./parts.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function animate(node, frames, duration) {
  if (node && duration && !matchMedia("(prefers-reduced-motion: reduce)").matches) {
    node.animate(frames, { duration, easing: "ease-out" });
  }
}

export class Board {
  constructor(root, onchoose) {
    this.root = root;
    this.onchoose = onchoose;
    this.buttons = {}; // by square, made as a board first needs them
    root.onkeydown = (event) => this.#moveFocus(event);
  }

  /** `states` lists squares by class name. `marks` has a {style, badge, ghost, label} for some squares. */
  draw({ size, hexagonal = false, pieces, marked = {}, flipped = false, states = {}, marks = {} }) {
    if (flipped !== this.flipped || `${size}` !== `${this.size}` || hexagonal !== this.hexagonal) this.#arrange(size, hexagonal, flipped);
    this.order.forEach((square) => {
      const [button, letter, mark] = [this.buttons[square], pieces[square], marks[square]];
      const classes = Object.keys(states).filter((name) => states[name].includes(square));
      const dark = !hexagonal && (square.charCodeAt(0) + Number(square.slice(1))) % 2 === 0;
      button.className = ["square", dark && "dark", marked[square] && "marked", ...classes].filter(Boolean).join(" ");
      const words = [square, marked[square], letter && `${sideOf(letter)} ${nameOf(letter)}`, mark?.label];
      button.setAttribute("aria-label", words.filter(Boolean).join(", "));
      button.title = mark?.label ?? marked[square] ?? "";
      const content = JSON.stringify([marked[square], letter, mark]);
      if (content === button.content) return; // redrawing would cut an animation short
      button.content = content;
      fill(
        button,
        marked[square] && sprite("crown", "crown"),
        mark && el(`span.mark.${mark.style}`),
        letter ? piece(letter) : mark?.ghost && piece(mark.ghost, "ghost"),
        mark?.badge && el(`span.badge.${mark.style}`, mark.badge),
      );
    });
  }

  /** Shows how the board that is drawn came about: a piece slides, or lunges, and new ones appear. */
  show(played, before, after, duration) {
    const on = (square) => this.buttons[square].querySelector(".piece:not(.ghost)");
    const { source, target } = played;
    const travelled = source !== target && before[source];
    if (travelled) {
      const [from, to] = [source, target].map((square) => this.buttons[square].getBoundingClientRect());
      const shift = (share) => `${share * (to.x - from.x)}px ${share * (to.y - from.y)}px`;
      if (after[source] === before[source]) animate(on(source), { translate: [0, shift(0.45), 0] }, 1.5 * duration);
      else animate(on(target), { translate: [shift(-1), 0] }, duration);
    }
    for (const square of Object.keys(after)) {
      const arrived = after[square] !== before[square] && !(travelled && square === target);
      if (arrived) animate(on(square), { scale: [0.3, 1], opacity: [0, 1] }, duration);
    }
  }

  focus(square) {
    this.buttons[square].focus({ preventScroll: true });
  }

  /** Makes `square` the one that Tab reaches. */
  #enterAt(square) {
    for (const each of this.order) this.buttons[each].tabIndex = each === square ? 0 : -1;
  }

  #arrange(size, hexagonal, flipped) {
    const [[ranks, files], squares] = [size, grid(size).flat()];
    Object.assign(this, { size, hexagonal, flipped, order: flipped ? squares.reverse() : squares });
    for (const square of squares) this.buttons[square] ??= this.#button(square);
    this.root.classList.toggle("hexagonal", hexagonal);
    Object.assign(this.root, { hidden: !ranks }).style.setProperty("--files", files);
    this.root.style.setProperty("--ranks", ranks);
    this.#enterAt(squares.includes("e2") ? "e2" : "a1");
    this.order.forEach((square, place) => {
      const { dataset, style } = this.buttons[square];
      style.setProperty("--row", Math.floor(place / files));
      style.setProperty("--column", place % files);
      delete dataset.rank;
      delete dataset.file;
      if (place % files === 0) dataset.rank = square.slice(1);
      if (place >= squares.length - files) dataset.file = square[0];
    });
    fill(this.root, this.order.map((square) => this.buttons[square]));
  }

  #button(square) {
    const button = Object.assign(el("button"), { type: "button", tabIndex: -1 });
    button.dataset.square = square;
    button.onclick = () => this.onchoose(square);
    button.onfocus = () => this.#enterAt(square);
    return button;
  }

  #moveFocus(event) {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    const place = this.order.indexOf(event.target.dataset.square);
    const [[ranks, files], [across, down]] = [this.size, ARROWS[event.key]];
    const within = (at, length) => Math.max(0, Math.min(length - 1, at));
    this.focus(this.order[files * within(Math.floor(place / files) + down, ranks) + within((place % files) + across, files)]);
  }
}
