import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import * as ort from "onnxruntime-web";

/** The bot of the bundle in `folder`. A bundle's module is code, so load only bundles that you trust. */
export async function loadBundle(folder) {
  const module = resolve(folder ?? "", "bot.mjs");
  if (!folder || !existsSync(module)) {
    console.error("error: the first argument must be a folder that `trono export` wrote");
    process.exit(2);
  }
  ort.env.wasm.numThreads = 1; // one position at a time is too little work to share
  const { loadBot } = await import(pathToFileURL(module));
  return loadBot(ort);
}
