// What the bundle's other modules share.

export const SQUARES = 64; // that every state begins with
const HEADER = 67;
const FILES = "abcdefghijklmnopqrs";
export const SIDES = ["white", "black"];

/** The bytes of a file, in Node or in a browser. Bundlers find a file only by a literal `new URL("./NAME", import.meta.url)`. */
export async function read(url) {
  if (url.protocol === "file:") {
    const nodeFiles = "node:fs/promises"; // in a variable, so that a bundler for the browser leaves it alone
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ nodeFiles)).readFile(url);
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${url}: status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

/** What a compiled module says about itself, in the custom section `name`. */
export function section(module, name) {
  const [bytes] = WebAssembly.Module.customSections(module, name);
  if (!bytes) throw new Error(`these bytes are not a bundle's ${name}.wasm`);
  return JSON.parse(new TextDecoder().decode(bytes));
}

/** The memory of an instance beyond what its own code uses. */
export class Heap {
  constructor({ memory, __heap_base: base }) {
    Object.assign(this, { memory, top: base.value });
  }

  /** The address of so many bytes, which start as zeros. Earlier views are then stale. */
  reserve(bytes) {
    const address = 64 * Math.ceil(this.top / 64);
    this.reach((this.top = address + bytes));
    return address;
  }

  reach(address) {
    const pages = Math.ceil((address - this.memory.buffer.byteLength) / 65536);
    if (pages > 0) this.memory.grow(pages);
  }

  view(Type, address, length) {
    return new Type(this.memory.buffer, address, length);
  }
}

export function checkNames(what, given, known) {
  const stray = Object.keys(given).find((name) => !known.includes(name));
  if (stray) throw new Error(`unknown ${what} "${stray}"; the choices are: ${known.join(", ") || "none"}`);
}

export function checkWhole(what, value, least, most) {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new Error(`${what} must be a whole number from ${least} to ${most}, not ${JSON.stringify(value)}`);
}

/** Where a state holds a board of these ranks and files. Up to 8 by 8, it lies in the corner of the first 64 columns. */
export function layoutOf([ranks, files]) {
  return Math.max(ranks, files) > 8 ? { first: HEADER, size: ranks * files, stride: files } : { first: 0, size: SQUARES, stride: 8 };
}

export function readFenBoard(field, letters, [height, width]) {
  const { first, size, stride } = layoutOf([height, width]);
  const ranks = field.split("/").reverse();
  if (ranks.length !== height) throw new Error(`the board needs ${height} ranks, and has ${ranks.length}`);
  const board = Array(size).fill(0);
  ranks.forEach((rank, i) => {
    const codes = [...(first ? rank.match(/1[0-9]|./gs) ?? [] : rank)].flatMap((letter) => {
      if ((first ? /[1-9]/ : /[1-8]/).test(letter)) return Array(Number(letter)).fill(0);
      if (letters.indexOf(letter) > 0) return letters.indexOf(letter);
      throw new Error(`the board's rank ${i + 1} has "${letter}", which is no piece`);
    });
    if (codes.length !== width) throw new Error(`the board's rank ${i + 1} has ${codes.length} squares, not ${width}`);
    board.splice(stride * i, width, ...codes);
  });
  return board;
}

export function writeFenBoard(board, letters, [height, width]) {
  const { stride } = layoutOf([height, width]);
  const rank = (_, i) => board.slice(stride * i, stride * i + width).map((code) => (code ? letters[code] : "1")).join("");
  return Array.from({ length: height }, rank).reverse().join("/").replace(/1+/g, (run) => run.length);
}

export const squareName = (square, stride = 8) => FILES[square % stride] + (1 + Math.floor(square / stride));
export const squareOf = (name) => FILES.indexOf(name[0]) + 8 * (name[1] - 1);
