// The entry of the rules alone under `vite dev`. vite.jsx says why.

import "./vite.jsx";

export * from "./game.mjs";
