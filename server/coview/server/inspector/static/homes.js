// A home in words, as a picture, and as a card.

import { ribbon, stayText } from "./calendar.js";
import { html, svg } from "./dom.js";

export const nameOf = (home) => home.name || `Listing ${home.listing_id}`;

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** An amount keeps its digits, since the server has already rounded it. */
const money = (amount, currency) => `${String(amount).replace(/^\d+/, (whole) => BigInt(whole).toLocaleString("en"))} ${currency ?? ""}`.trim();

const kindOf = (home) => joined(home.capacity && `sleeps ${home.capacity}`, home.property_type, home.rating && `★ ${+home.rating.toFixed(2)}`);

export const factsOf = (home) => joined(home.price && `base price ${money(home.price, home.currency)}`, kindOf(home));

/** What a slot's card says that the stay costs. */
export function pricesOf({ nightly_price, total_price, currency }) {
  const night = nightly_price && `${money(nightly_price, currency)} a night`;
  return total_price ? html("p.prices", {}, html("b", {}, `${money(total_price, currency)} total`), " ", html("small", {}, night)) : html("p.prices", {}, night);
}

/** The fees and the rules of a stay, other than its length. */
export function termsOf(home) {
  const percent = (fraction) => `${+(100 * fraction).toFixed(4)}%`;
  const days = (bits) => WEEKDAYS.filter((_, day) => (bits >> day) & 1).join(", ");
  return joined(
    home.cleaning_fee && `cleaning ${money(home.cleaning_fee, home.currency)}`,
    home.extra_guest_fee && `${money(home.extra_guest_fee, home.currency)} a night for each guest over ${home.guests_included ?? 1}`,
    home.weekly_discount && `${percent(home.weekly_discount)} off from 7 nights`,
    home.monthly_discount !== null && `${percent(home.monthly_discount)} off from 28 nights`,
    home.fee_rate && `${percent(home.fee_rate)} in fees and taxes`,
    home.booking_window_days !== null && `days bookable ahead: ${home.booking_window_days}`,
    home.check_in_days && `check-in on ${days(home.check_in_days)}`,
    home.check_out_days && `check-out on ${days(home.check_out_days)}`,
    home.advance_notice_days && `days of notice: ${home.advance_notice_days}`,
    home.preparation_nights && `nights to prepare: ${home.preparation_nights}`,
    home.identical_units > 1 && `${home.identical_units} rooms`,
  );
}

export function detailsOf(home) {
  const stay = home.minimum_nights > 1 && `${home.minimum_nights} nights or more`;
  const host = home.host_id && `host ${home.host_id}`;
  return joined(home.market, `id ${home.listing_id}`, host, stay);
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

export function card(home, slot, place, stay, { choose, book }) {
  const chance = `Random, 1 in ${Math.round(1 / slot.probability).toLocaleString("en")}`;
  const button = (kind, label, onclick) =>
    html(`button.${kind}`, { "data-key": `${kind} ${home.listing_id}`, "aria-label": `${label} ${nameOf(home)}`, onclick }, label);
  // A click on "Why?" is a click on its card.
  const buttons = [button("why", "Why?"), book && button("book", "Book", (event) => (event.stopPropagation(), book(home, stay)))];
  return html(
    `li.card.${slot.explore ? "explored" : ""}.${slot.promoted ? "promoted" : ""}`,
    { "data-id": home.listing_id, onclick: () => choose(home.listing_id) },
    picture(home),
    html("span.badge", {}, place + 1, slot.promoted && " Promoted"),
    html(
      "div.body",
      {},
      html("h3", { title: nameOf(home) }, nameOf(home)),
      slot.market && html("p.market", {}, slot.market),
      html("p.faint", {}, kindOf(home)),
      slot.check_in && html("p.shifted", {}, "Other dates: ", html("span", {}, stayText(slot))),
      pricesOf(slot),
      html("p.reason", {}, slot.explore ? chance : slot.reason),
      html("small", {}, `Score ${slot.score.toFixed(2)}`),
      ribbon(home, stay),
      html("div.foot", {}, buttons),
    ),
  );
}
