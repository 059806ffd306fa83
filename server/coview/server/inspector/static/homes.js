// A home in words, as a picture, and as a card.

import { ribbon } from "./calendar.js";
import { html, svg } from "./dom.js";

export const nameOf = (home) => home.name || `Listing ${home.listing_id}`;

export function factsOf(home) {
  const price = home.price && `${home.price.toLocaleString("en")} ${home.currency ?? ""}`.trim();
  const guests = home.capacity && `sleeps ${home.capacity}`;
  return [price, guests, home.property_type].filter(Boolean).join(" · ");
}

export function detailsOf(home) {
  const stay = home.minimum_nights > 1 && `${home.minimum_nights} nights or more`;
  const host = home.host_id && `host ${home.host_id}`;
  return [home.market, `id ${home.listing_id}`, host, stay].filter(Boolean).join(" · ");
}

/** The listing's photo, over a drawing that shows until it loads, or if it does not. */
function picture(home) {
  const photo = /^https?:\/\//i.test(home.photo ?? "") && html("img", { alt: "", loading: "lazy", src: home.photo });
  if (photo) photo.addEventListener("error", () => photo.remove());
  return html("div.picture", {}, drawing(home), photo);
}

function drawing(home) {
  const seed = [...home.listing_id].reduce((hash, letter) => Math.imul(hash ^ letter.codePointAt(0), 16777619) >>> 0, 7);
  const windows = Math.min(4, Math.max(1, Math.ceil((home.capacity ?? 3) / 2)));
  const width = 26 + 16 * windows;
  const left = 80 - width / 2 + ((seed >>> 9) % 30) - 10;
  const eaves = 44 + ((seed >>> 14) % 10);
  return svg(
    "svg",
    { viewBox: "0 0 160 100", preserveAspectRatio: "xMidYMid slice", "aria-hidden": true, style: { "--hue": seed % 360 } },
    svg("rect.sky", { width: 160, height: 100 }),
    svg("circle.light", { cx: 110 + ((seed >>> 18) % 40), cy: 32, r: 8 }),
    svg("path.hill", { d: `M0 ${50 + ((seed >>> 22) % 20)}Q45 40 85 60T160 ${48 + ((seed >>> 26) % 20)}V100H0z` }),
    svg("rect.wall", { x: left, y: eaves, width, height: 82 - eaves }),
    svg("path.roof", { d: `M${left - 5} ${eaves}l${seed & 256 ? width / 2 + 5 : 14} -18H${seed & 256 ? left + width / 2 : left + width - 9}L${left + width + 5} ${eaves}z` }),
    svg("rect.roof", { x: left + 7, y: 62, width: 11, height: 20, rx: 1 }),
    Array.from({ length: windows }, (_, place) => svg("rect.light", { x: left + 25 + 16 * place, y: 59, width: 10, height: 10 })),
  );
}

export function anchorView(home, trip) {
  const words = [html("small", {}, "The traveller is reading"), html("h3", {}, nameOf(home)), html("p", {}, factsOf(home))];
  return [picture(home), html("div", {}, words, html("p.faint", {}, detailsOf(home)), ribbon(home, trip))];
}

export function card(home, slot, place, trip, { choose, book }) {
  const chance = `Random, 1 in ${Math.round(1 / slot.probability).toLocaleString("en")}`;
  const button = (kind, label, onclick) =>
    html(`button.${kind}`, { "data-key": `${kind} ${home.listing_id}`, "aria-label": `${label} ${nameOf(home)}`, onclick }, label);
  // A click on "Why?" is a click on its card.
  const buttons = [button("why", "Why?"), book && button("book", "Book", (event) => (event.stopPropagation(), book(home)))];
  return html(
    `li.card.${slot.explore ? "explored" : ""}`,
    { "data-id": home.listing_id, onclick: () => choose(home.listing_id) },
    picture(home),
    html("span.badge", {}, place + 1),
    html(
      "div.body",
      {},
      html("h3", { title: nameOf(home) }, nameOf(home)),
      slot.market && html("p.market", {}, slot.market),
      html("p.faint", {}, factsOf(home)),
      html("p.reason", {}, slot.explore ? chance : slot.reason),
      ribbon(home, trip),
      html("div.foot", {}, html("small", { title: "Score" }, slot.score.toFixed(2)), buttons),
    ),
  );
}
