// The dialog that sets up a position. Its text is the only state, and each of the text's fields has a control.

import { Board } from "./board.js";
import { openForm, radio } from "./dialogs.js";
import { $, capital, el, fill, nameOf, piece, readBoard, SIDES, sideOf, stacks, writeBoard } from "./parts.js";

// Each kind of control gives its node, and a function that shows a field's value in it. See `fields` in games/plain.js.
const CONTROLS = {
  menu({ options }, write) {
    const menu = Object.assign(el("select"), { onchange: () => write(menu.value) });
    const show = (value, fields) => {
      fill(menu, Object.entries(options(fields)).map(([each, words]) => new Option(words, each))).value = value;
    };
    return [menu, show];
  },
  number({ min, max }, write) {
    const box = Object.assign(el("input"), { type: "number", min }, max && { max });
    box.onchange = () => box.value && box.reportValidity() && write(String(box.valueAsNumber));
    return [box, (value) => (box.value = value)];
  },
  flags({ flags, possible = () => true }, write) {
    const onchange = () => write(boxes.map((box) => (box.checked ? box.value : "")).join("") || "-");
    const boxes = Object.keys(flags).map((value) => Object.assign(el("input"), { type: "checkbox", value, onchange }));
    const show = (value, fields) => {
      for (const box of boxes) Object.assign(box, { checked: value.includes(box.value), disabled: !possible(box.value, fields) });
    };
    return [el("div", boxes.map((box) => el("label", box, flags[box.value]))), show];
  },
  pieces(_, write) {
    const [held, add] = [el("span"), Object.assign(el("button", "Add the chosen piece"), { id: "bury", type: "button" })];
    const show = (value) => {
      const letters = value.replace("-", "");
      const remove = (stack) => ({ type: "button", title: "Take one out", onclick: () => write(letters.replace(stack.dataset.letter, "") || "-") });
      fill(held, stacks(letters).map((stack) => Object.assign(el("button.token", stack), remove(stack))));
      add.onclick = () => write(letters + $("setup-form").elements.brush.value);
    };
    return [el("div", held, add), show];
  },
};

/** What the new game takes over besides its position. */
function carriedOver({ game, players }, offers) {
  const usual = offers.find((offer) => offer.name === game.name)?.rules ?? {};
  const rules = Object.entries(game.rules).filter(([name, value]) => usual[name] !== value);
  const seats = SIDES.map((side) => `${capital(side)}: ${players[side] ?? "you"}.`);
  return [...seats, rules.length ? `Rules: ${rules.map((rule) => rule.join("=")).join(", ")}.` : ""].join(" ");
}

export function setUp(session, offers) {
  const [{ view, module }, form] = [session, $("setup-form")];
  const { rules, board: size, hexagonal, pieces: letters } = view.game;
  const { position } = form.elements;
  const fields = () => position.value.trim().split(/\s+/);
  const redraw = () => {
    board.draw({ size, hexagonal, pieces: readBoard(position.value, size), marked: view.position.marked_squares, flipped: session.flipped });
    for (const { at, show } of controls) show(fields()[at] ?? "", fields());
  };
  const write = (text) => ((position.value = text), redraw());
  const edit = (at, value) => write(module.tidy(Object.assign(fields(), { [at]: value }), { at, before: fields(), rules }).join(" "));
  const board = new Board($("setup-board"), (square) => {
    const pieces = readBoard(position.value, size);
    if (pieces[square]) delete pieces[square];
    else pieces[square] = form.elements.brush.value;
    edit(0, writeBoard(pieces, size));
  });
  const controls = module.fields(rules).map((field) => {
    const [node, show] = CONTROLS[field.kind](field, (value) => edit(field.at, value));
    const row = el(`${node.matches("div") ? "div" : "label"}.field.${field.kind}`, el("span", field.title), node);
    node.setAttribute("name", field.name);
    return { at: field.at, row, show };
  });
  const brushes = SIDES.flatMap((side) => [...letters].filter((letter) => sideOf(letter) === side).reverse());
  const brush = (letter) => {
    const label = radio("brush", letter, letter === brushes[0], piece(letter));
    label.firstChild.setAttribute("aria-label", `${sideOf(letter)} ${nameOf(letter)}`);
    return label;
  };
  const example = ([title, text]) => Object.assign(el("button", title), { type: "button", onclick: () => write(text) });
  fill($("palette"), brushes.map(brush));
  $("editor").hidden = !size[0];
  fill($("examples"), Object.entries(module.examples).map(example));
  fill($("fields"), controls.map(({ row }) => row));
  $("notation").textContent = `${size[0] ? "Click a square to fill it or empty it." : ""} ${module.notation} ${carriedOver(view, offers)}`;
  position.oninput = redraw;
  write(view.position.text);
  openForm(session, form, () => ({ game: view.game.name, rules, ...view.players, position: position.value }));
}
