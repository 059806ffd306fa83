// A search box with a list of matching homes under it. `markets` says where to look first.

import { lookUp } from "./api.js";
import { fill, html } from "./dom.js";
import { factsOf, nameOf } from "./homes.js";

const PAUSE_MILLISECONDS = 150;

export function finder(box, pick, markets) {
  const [input, list] = box.children;
  let timer;

  function choose(home) {
    clearTimeout(timer);
    input.value = "";
    list.hidden = true;
    document.activeElement.blur();
    pick(home.listing_id);
  }

  function option(home) {
    const facts = [home.market, factsOf(home), home.listing_id].filter(Boolean).join(" · ");
    return html("button", { onclick: () => choose(home) }, html("span", {}, nameOf(home)), html("small", {}, facts));
  }

  async function search() {
    const text = input.value;
    let note = "No listing matches.";
    const homes = await lookUp("search", [["text", text], ...markets().map((name) => ["market", name])]).catch((error) => ((note = error.message), []));
    if (text !== input.value || !box.contains(document.activeElement)) return [];
    const rows = homes.length ? homes.map(option) : [html("small", {}, note)];
    fill(list, rows.map((row) => html("li", {}, row))).hidden = false;
    return homes;
  }

  input.onfocus = input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, PAUSE_MILLISECONDS);
  };
  // Some browsers do not focus a button that is clicked, and the list would close under the mouse.
  list.onmousedown = (event) => event.preventDefault();
  box.addEventListener("focusout", (event) => (list.hidden ||= !box.contains(event.relatedTarget)));
  box.onkeydown = async (event) => {
    const stops = [input, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Escape") {
      event.target.blur();
    } else if (event.key === "Enter" && event.target === input) {
      const [first] = await search();
      if (first) choose(first);
    }
  };
}
