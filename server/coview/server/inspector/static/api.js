// Calls to the server that served this page.

import { find } from "./dom.js";

const TOKEN = "coview-token";
const PATIENCE_SECONDS = 20;
let signingIn = null;

export const lookUp = (name, query = {}) => call(`api/${name}?${new URLSearchParams(query)}`);

export const lookUpHomes = (ids) => lookUp("homes", ids.map((id) => ["id", id]));

/** Explain runs the serving code, but logs nothing and remembers nothing. */
export const explain = (question) => rpc("SimilarListings/Explain", question);

export const applyEvent = (event) => rpc("Inventory/ApplyEvents", { events: [event] });

function rpc(method, message) {
  const headers = { "Content-Type": "application/json" };
  return call(`../coview.v1.${method}`, { method: "POST", headers, body: JSON.stringify(message) }, withProtoNames);
}

/** RPCs answer in camelCase. The page uses the names of the .proto files throughout. */
function withProtoNames(_, value) {
  if (value?.constructor !== Object) return value;
  const rename = (name) => name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [rename(name), field]));
}

async function call(url, options = {}, reviver = undefined) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
    const { status, text } = await send(url, { ...options, headers });
    if (status === 401) {
      await (signingIn ??= signIn(token ? "The server refused that token." : ""));
      continue;
    }
    const body = parsed(text, reviver);
    if (status === 200 && body) return body;
    // A proxy answers for a server that is down, and not in JSON.
    throw new Error(body?.message ?? `The server gave no usable answer (HTTP ${status}).`);
  }
}

async function send(url, options) {
  const signal = AbortSignal.timeout(1000 * PATIENCE_SECONDS);
  try {
    const response = await fetch(url, { ...options, signal });
    return { status: response.status, text: await response.text() };
  } catch {
    const how = signal.aborted ? `within ${PATIENCE_SECONDS} seconds` : "at all";
    throw new Error(`The server did not answer ${how}. Is it still running?`);
  }
}

function parsed(text, reviver) {
  try {
    return JSON.parse(text, reviver);
  } catch {
    return null;
  }
}

function signIn(fault) {
  const dialog = find("#sign-in");
  dialog.querySelector(".fault").textContent = fault;
  dialog.showModal();
  return new Promise((resolve, reject) => {
    let given = false;
    dialog.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, event.target.token.value.trim());
      event.target.reset();
      given = true;
      dialog.close();
    };
    dialog.onclose = () => {
      signingIn = null;
      if (given) resolve();
      else reject(new Error("This server needs a token. Try again to give one."));
    };
  });
}
