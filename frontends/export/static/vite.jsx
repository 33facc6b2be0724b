// The package's entry under `vite dev`. It is plain JavaScript: Vite 6 would move an entry of any other suffix
// into its cache, away from the files beside it. Other bundlers never take the branches below.

import { loadBot as load } from "./bot.mjs";

// Vite serves a file from outside the project, as of a linked package, only once it has been imported.
if (import.meta.env?.DEV) import.meta.glob(["./*.wasm", "./*.onnx", "./manifest.json", "./search-worker.mjs"], { query: "?url", eager: true });

export function loadBot(ort, files) {
  if (import.meta.env?.DEV && ort) {
    // ONNX Runtime is moved into that cache, and must be told where its own files stayed.
    const installed = import.meta.glob("/node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm", { query: "?url", exhaustive: true });
    if (Object.keys(installed).length) ort.env.wasm.wasmPaths ??= `${import.meta.env.BASE_URL}node_modules/onnxruntime-web/dist/`;
  }
  return load(ort, files);
}
