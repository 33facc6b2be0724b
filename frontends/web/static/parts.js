// Small builders for the things that the page is made of.

export const SIDES = ["white", "black"];
export const PIECE_NAMES = { k: "king", q: "queen", r: "rook", b: "bishop", n: "knight", p: "pawn" };
const PIPS = [[4], [2, 6], [2, 4, 6], [0, 2, 6, 8], [0, 2, 4, 6, 8], [0, 2, 3, 5, 6, 8]];
const FILES = "abcdefghijklmnopqrs";
const SVG = "http://www.w3.org/2000/svg";

export const $ = (id) => document.getElementById(id);
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const other = (side) => SIDES[1 - SIDES.indexOf(side)];
export const sideOf = (letter) => (letter === letter.toUpperCase() ? "white" : "black");
export const letterFor = (side, letter) => (side === "white" ? letter.toUpperCase() : letter.toLowerCase());
export const nameOf = (letter) => PIECE_NAMES[letter.toLowerCase()] ?? letter;
export const count = (text, letter) => text.split(letter).length - 1;
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

/** An element, from a tag such as "p.faint". Text is never read as HTML. */
export function el(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes.filter(Boolean));
  return fill(node, ...children);
}

/** Replaces a node's children. Arrays are flattened, and `false` and the like are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** `fill`, but it keeps each child that is the same. A click is lost if its button is replaced halfway. */
export function refill(node, children) {
  children.forEach((child, place) => {
    const old = node.children[place];
    if (!old) node.append(child);
    else if (old.isEqualNode(child)) old.onclick = child.onclick;
    else old.replaceWith(child);
  });
  while (node.children[children.length]) node.lastChild.remove();
}

export function labelled(node, label) {
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", label);
  return node;
}

export function svg(name, attributes, ...children) {
  const node = document.createElementNS(SVG, name);
  for (const attribute of Object.entries(attributes)) node.setAttribute(...attribute);
  return fill(node, children);
}

export function sprite(id, className) {
  const attributes = { class: className, viewBox: "0 0 100 100", "aria-hidden": "true" };
  return svg("svg", attributes, svg("use", { href: `#sprite-${id}` }));
}

export function piece(letter, extra = "") {
  const id = letter.toLowerCase(); // a game of the user's own may have other pieces
  return sprite(id in PIECE_NAMES ? id : "disc", `piece ${sideOf(letter)} ${extra}`);
}

export const token = (letter) => el("span.token", piece(letter));

/** One that has other than six `faces`, such as a card, shows its number. */
export function die(face, side = "white", faces = PIPS.length) {
  if (faces !== PIPS.length) return labelled(el(`span.die.numbered.${side}`, el("b", face)), `drawn ${face}`);
  const pips = PIPS[face - 1].map((place) => {
    const pip = el("i");
    pip.style.gridArea = `${1 + Math.floor(place / 3)} / ${1 + (place % 3)}`;
    return pip;
  });
  return labelled(el(`span.die.${side}`, pips), `die ${face}`);
}

/** Pieces off the board, stacked by kind. */
export function stacks(letters) {
  return [..."KQRBNPkqrbnp"].filter((letter) => letters.includes(letter)).map((letter) => {
    const number = count(letters, letter);
    const stack = el("span.stack", piece(letter), number > 1 && el("b", number));
    stack.title = `${sideOf(letter)} ${nameOf(letter)} × ${number}`;
    stack.dataset.letter = letter;
    return labelled(stack, stack.title);
  });
}

export function tray(title, letters, className = "") {
  const held = stacks(letters);
  const node = el(`div.tray.${className}`, el("small", title), el("div", held));
  node.style.flexGrow = Math.max(held.length, 3);
  return node;
}

/** A large button. Without `onclick` it is disabled. `id` lets it keep the focus when it is redrawn. */
export function choice({ id, title, note, icon, odds, key, extra, style = "", pressed, onclick }) {
  const words = el("span.words", el("b", title), note && el("small", note));
  const tail = odds ? el("span.odds", odds) : key && el("kbd", key.toUpperCase());
  const button = el(`button.choice.${style}`, icon && token(icon), words, tail, extra);
  Object.assign(button, { onclick, disabled: !onclick });
  Object.assign(button.dataset, { id }, key && { key });
  if (pressed !== undefined) button.setAttribute("aria-pressed", pressed);
  return button;
}

/** The pieces by square, from a position's text whose first field is a board as in FEN. */
export function readBoard(text, [ranks, files] = [8, 8]) {
  const runs = Math.max(ranks, files) > 8 ? /1\d|\d/g : /\d/g;
  const board = {};
  text.trim().split(" ")[0].split("/").slice(0, ranks).forEach((row, line) => {
    [...row.replace(runs, (run) => ".".repeat(run))].slice(0, files).forEach((letter, file) => {
      if (/[a-z]/i.test(letter)) board[FILES[file] + (ranks - line)] = letter;
    });
  });
  return board;
}

/** The squares of a board of this size, row by row from the top. */
export const grid = ([ranks, files]) => Array.from({ length: ranks }, (_, row) => [...FILES.slice(0, files)].map((file) => file + (ranks - row)));

export function writeBoard(board, size) {
  const rows = grid(size).map((row) => row.map((square) => board[square] ?? ".").join(""));
  return rows.join("/").replace(/\.+/g, (run) => run.length);
}

/** Web storage, which a browser may refuse. */
export function remembered(key, value, storage = "localStorage") {
  try {
    if (value === null) window[storage].removeItem(key);
    else if (value !== undefined) window[storage].setItem(key, value);
    return window[storage].getItem(key);
  } catch {
    return null;
  }
}
