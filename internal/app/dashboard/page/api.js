// @ts-check
// Talks to the adapter with the token from the link.

const PATIENCE_MS = 5000;
const GET_A_LINK = 'Run "codex-adapter dashboard" for a new one.';

/** The link's token does not unlock the data. */
export class WrongLink extends Error {}

/** The adapter is stopped or hung. */
export class NoAnswer extends Error {}

/** Moves the token out of the address bar at once, so that it is in no screenshot or bookmark. */
export function takeToken() {
  if (location.hash) sessionStorage.token = location.hash.slice(1);
  history.replaceState(history.state, "", location.pathname + location.search);
}

/** @type {(path: string, query: Record<string, string>) => Promise<unknown>} */
export async function get(path, query) {
  const token = sessionStorage.token;
  if (!token) throw new WrongLink(`This link is wrong: it lacks the token that follows the #. ${GET_A_LINK}`);
  if (!/^[0-9a-f]{32}$/.test(token)) throw new WrongLink(`This link is wrong: its token is cut off or damaged. ${GET_A_LINK}`);

  const signal = AbortSignal.timeout(PATIENCE_MS);
  let reply, text;
  try {
    reply = await fetch(`/dashboard/${path}?${new URLSearchParams(query)}`, { headers: { Authorization: `Bearer ${token}` }, signal });
    text = await reply.text();
  } catch {
    throw new NoAnswer(signal.aborted
      ? 'The adapter is running but does not answer. Run "codex-adapter restart".'
      : 'The adapter is not running. Run "codex-adapter start".');
  }
  if (reply.status === 401) throw new WrongLink(`This link is wrong: its token is not this adapter's. ${GET_A_LINK}`);
  if (!reply.ok) throw new Error(text);
  return JSON.parse(text);
}
