// The dialogs: choosing among actions, the rules and a new game.

import { gameModule } from "./games/index.js";
import { $, capital, choice, el, fill, remembered, token } from "./parts.js";

const KEYS = [
  ["Tab", "to the board"], ["arrows", "between squares"], ["Enter", "choose"], ["Esc", "put down"],
  ["?", "hint"], ["U", "undo"], ["F", "flip"], ["P", "pause"], [", .", "step through the game"],
  ["G", "the game's curve"], ["B", "next blunder"],
];

export function chooseAmong(session, actions) {
  const { module, view } = session;
  const options = actions.map((action) => ({ id: action.name, onclick: () => session.play(action), ...module.option(action, view) }));
  $("chooser-title").textContent = module.question(actions[0], view);
  fill($("options"), options.map(choice));
  $("chooser").showModal();
}

export function showLesson({ view, module }) {
  const keys = KEYS.map(([key, meaning]) => el("span", el("kbd", key), ` ${meaning}`));
  $("lesson-title").textContent = `How to play ${module.title ?? view.game.name}`;
  fill($("lesson-body"), module.lesson(view.game.rules), el("p.faint.keys", keys));
  $("lesson").showModal();
}

export function teachNewcomer(session) {
  const key = `taught ${session.view.game.name}`;
  if (!session.module.unfamiliar || remembered(key)) return;
  remembered(key, "yes");
  showLesson(session);
}

export function radio(name, value, checked, ...content) {
  return el("label", Object.assign(el("input"), { type: "radio", name, value, checked }), content);
}

/** Opens a form that starts a game. If the server refuses, the form stays open and says why. */
export function openForm(session, form, body) {
  const [dialog, problem] = [form.parentElement, form.querySelector(".problem")];
  problem.textContent = "";
  form.querySelector("[data-close]").onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    problem.textContent = "";
    try {
      await session.start(body());
    } catch (error) {
      problem.textContent = capital(error.message);
      return problem.scrollIntoView({ block: "center" });
    }
    dialog.close();
    teachNewcomer(session);
  };
  dialog.showModal();
}

const sameRules = (rules, others) => Object.entries(rules).every(([name, value]) => others[name] === value);

export function newGame(session, offers) {
  const form = $("new-form");
  const fields = form.elements;
  const games = offers.flatMap((offer) => [offer, ...offer.variants.map((variant) => ({ name: offer.name, ...variant }))]);
  const alike = games.filter((game) => game.name === session.view?.game.name);
  const current = alike.find((game) => sameRules(game.rules, session.view.game.rules)) ?? alike[0] ?? games[0];
  const idOf = (game) => game.title ?? game.name;
  const showGame = ({ name, bots, default_bot: usual }) => {
    const { goals } = gameModule(name);
    const [seat, bot] = [fields.seat?.value || "white", fields.bot.value || usual];
    const seats = [["white", token("K"), "Play White"], ["black", token("k"), "Play Black"], ["watch", token("N"), "Watch"]];
    const tile = ([value, icon, title]) => radio("seat", value, value === seat, icon, el("b", title), el("small", goals[value] ?? "Two bots play"));
    fill($("new-seats"), seats.map(tile));
    fill(fields.bot, bots.map((label) => new Option(label, label, false, label === bot)));
  };
  const tile = (game) => {
    const { tagline, variantTagline } = gameModule(game.name);
    const words = [el("b", capital(idOf(game))), el("small", game.title ? variantTagline(game.rules) : tagline)];
    return Object.assign(radio("game", idOf(game), game === current, words), { onchange: () => showGame(game) });
  };
  fill($("new-games"), games.map(tile)).hidden = games.length === 1;
  showGame(current);
  openForm(session, form, () => {
    const botUnless = (side) => (fields.seat.value === side ? null : fields.bot.value);
    const { name, rules } = games.find((game) => idOf(game) === fields.game.value);
    return { game: name, rules, white: botUnless("white"), black: botUnless("black") };
  });
}
