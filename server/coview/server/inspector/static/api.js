// Calls to the server that served this page.

import { find } from "./dom.js";

const TOKEN = "coview-token";
let signingIn = null;

export const lookUp = (name, query = {}) => call(`api/${name}?${new URLSearchParams(query)}`);

/** Explain runs the serving code, but logs nothing and remembers nothing. */
export const explain = (question) => rpc("SimilarListings/Explain", question);

export const applyEvent = (event) => rpc("Inventory/ApplyEvents", { events: [event] });

function rpc(method, message) {
  const headers = { "Content-Type": "application/json" };
  return call(`../coview.v1.${method}`, { method: "POST", headers, body: JSON.stringify(message) });
}

/** RPCs answer in camelCase. The page uses the names of the .proto files throughout. */
function withProtoNames(_, value) {
  if (value?.constructor !== Object) return value;
  const rename = (name) => name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [rename(name), field]));
}

async function call(url, options = {}) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch(url, { ...options, headers }).catch(() => {
      throw new Error("The server does not answer. Is it still running?");
    });
    if (response.ok) return JSON.parse(await response.text(), withProtoNames);
    if (response.status !== 401) throw new Error((await response.json()).message);
    signingIn ??= signIn(token ? "The server refused that token." : "");
    await signingIn;
  }
}

function signIn(fault) {
  const dialog = find("#sign-in");
  dialog.querySelector(".fault").textContent = fault;
  dialog.oncancel = (event) => event.preventDefault();
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, event.target.token.value.trim());
      event.target.reset();
      dialog.close();
      signingIn = null;
      resolve();
    };
  });
}
