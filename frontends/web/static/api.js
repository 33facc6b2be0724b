// The one way from the page to the server. An exported site replaces this file.

export const GONE = "That game was closed, or the server has restarted.";

/** The address alone names a server's game. */
export const lastGame = () => null;

/** Rejects with the server's reason, and its `status`. `body` is an object, or a file's bytes. */
export async function request(method, path, body, signal) {
  const json = body && !(body instanceof ArrayBuffer) && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${path}`, { method, body, signal, ...json }).catch(() => {
    throw new Error("The server does not answer. Is trono play still running?");
  });
  if (response.ok) return response.headers.get("Content-Type")?.includes("json") ? response.json() : response.text();
  const { detail = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail), { status: response.status });
}
