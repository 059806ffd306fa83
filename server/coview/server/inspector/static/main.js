// The page's state is its address after the #, so that a view can be shared and Back works.

import { applyEvent, explain, lookUp } from "./api.js";
import { later } from "./calendar.js";
import { fill, find, html } from "./dom.js";
import { finder } from "./finder.js";
import { anchorView, card } from "./homes.js";
import { map } from "./map.js";
import { funnel, why } from "./why.js";

const LEAVING_MILLISECONDS = 350;
const USUAL_NIGHTS = 3;
// Seeds the random slot, which would otherwise change with every click.
const REQUEST_ID = "inspector";

const form = find("#trip");
const dotsOfMarket = new Map();
// The blocks that this page has made, by listing, so that it can cancel them.
const booked = new Map();
let about;
let latest = 0;

const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const listOf = (text = "") => text.split(",").map((item) => item.trim()).filter(Boolean);
// On a narrow screen the explanation lies far below the cards.
const choose = (candidate) => go({ candidate }).then(() => find("#why .verdict")?.scrollIntoView({ block: "nearest" }));
const read = (anchor) => go({ anchor, candidate: "" });

function go(changes, remember = true) {
  const kept = Object.entries({ ...state(), ...changes }).filter(([, value]) => value);
  history[remember ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(kept)}`);
  return refresh();
}

function requestOf({ anchor, check_in, check_out, guests, min_price, max_price, amenities, visitor_id, session_id, recent, count, surface }) {
  const trip = { check_in, check_out, guests, min_price, max_price, amenities: listOf(amenities) };
  return { anchor_id: anchor, trip, visitor_id, session_id, recent_listing_ids: listOf(recent), count, surface };
}

async function refresh() {
  const turn = ++latest;
  const now = state();
  for (const input of form.querySelectorAll("input, select")) {
    if (input !== document.activeElement) input.value = now[input.name] ?? "";
  }
  const asked = explain({ request: requestOf(now), candidate_id: now.candidate, request_id: REQUEST_ID });
  const [anchor, view] = await Promise.allSettled([lookUp("homes", { id: now.anchor }), asked.then((answer) => gather(now, answer))]);
  if (turn !== latest) return;
  // Even a trip that is refused shows its anchor.
  fill(find("#anchor"), anchor.value ? anchorView(anchor.value[0], view.value?.answer.strip.trip ?? {}) : []);
  find("#results").hidden = !view.value;
  complain(view.reason);
  if (view.value) draw(view.value);
  else fill(find("#why"));
}

async function gather({ anchor: anchorId, candidate: candidateId }, answer) {
  const ids = [anchorId, ...answer.strip.listings.map((slot) => slot.listing_id), candidateId ?? anchorId];
  const [anchor, ...shown] = await lookUp("homes", ids.map((id) => ["id", id]));
  const candidate = shown.pop();
  if (!dotsOfMarket.has(anchor.market)) dotsOfMarket.set(anchor.market, await lookUp("market", { name: anchor.market }));
  return { answer, anchor, shown, candidate: candidateId && candidate };
}

function draw(view) {
  const { answer, anchor, shown, candidate } = view;
  const { strip } = answer;
  const actions = { choose, book: about.booking && strip.trip.check_in && ((home) => book(home, strip.trip)) };
  const before = new Set([...find("#strip").children].map((element) => element.dataset.id));
  const cards = shown.map((home, place) => card(home, strip.listings[place], place, strip.trip, actions));
  for (const element of cards) {
    element.classList.toggle("chosen", element.dataset.id === candidate?.listing_id);
    element.classList.toggle("arriving", before.size > 0 && !before.has(element.dataset.id));
  }
  find("#find-candidate").dataset.market = anchor.market;
  fill(find("#strip"), cards);
  fill(find("#strip-note"), noteOn(strip));
  fill(find("#funnel"), funnel(answer));
  fill(find("#map"), map(pinsOf(view), dotsOfMarket.get(anchor.market), choose));
  const hint = html("p.faint", {}, "See which night, rule or cap kept a home out, or what its score is made of.");
  fill(find("#why"), candidate ? why(candidate, answer, buttonsFor(candidate, answer, actions)) : hint);
  fill(find("#about"), `${about.listings.toLocaleString("en")} listings · snapshot ${strip.snapshot_version}`);
}

function noteOn({ eligible_count, trip, shortfall, arm, stale }) {
  const dates = trip.check_in ? `for ${trip.check_in} to ${trip.check_out}` : "with no dates given";
  const undated = about.booking && !trip.check_in && "Set dates to book one.";
  const notes = [shortfall, arm && `Arm: ${arm}.`, stale && "The calendar may be stale.", undated];
  return [`${eligible_count.toLocaleString("en")} eligible ${dates}.`, ...notes].filter(Boolean).join(" ");
}

/** In the order drawn, so that the early slots and then the candidate lie on top. */
function pinsOf({ answer, anchor, shown, candidate }) {
  const slots = shown.map((home, place) => ({ home, label: place + 1, kind: answer.strip.listings[place].explore ? "explored" : "" }));
  const pins = [...slots.reverse(), { home: anchor, label: "★", kind: "anchor" }];
  if (candidate?.market !== anchor.market) return pins;
  const own = pins.find(({ home }) => home.listing_id === candidate.listing_id) ?? { home: candidate, label: "?", kind: "outside" };
  return [...pins.filter((pin) => pin !== own), { ...own, kind: `${own.kind}.chosen` }];
}

function buttonsFor(home, { eligible }, { book }) {
  return [
    book && eligible && html("button.primary.book", { onclick: () => book(home) }, "Book these nights"),
    booked.has(home.listing_id) && html("button.cancel", { onclick: () => cancel(home) }, "Cancel the booking"),
    html("button.read", { onclick: () => read(home.listing_id) }, "Show its strip"),
  ];
}

async function book({ listing_id }, { check_in, check_out }) {
  const block = { block_id: `inspector-${Date.now()}`, check_in, check_out };
  if (!(await send({ listing_id, revision: 1, block }))) return;
  booked.set(listing_id, [...(booked.get(listing_id) ?? []), block]);
  [...find("#strip").children].find((element) => element.dataset.id === listing_id)?.classList.add("leaving");
  setTimeout(go, LEAVING_MILLISECONDS, { candidate: listing_id });
}

async function cancel({ listing_id }) {
  for (const block of booked.get(listing_id)) {
    if (!(await send({ listing_id, revision: 2, block: { ...block, cancelled: true } }))) return;
  }
  booked.delete(listing_id);
  refresh();
}

const send = (event) => applyEvent(event).catch(complain);

function complain(error) {
  fill(find("#fault"), error?.message).hidden = !error;
}

function onTripChange({ target }) {
  const trip = Object.fromEntries(new FormData(form));
  // A year is typed a digit at a time.
  if (target.type === "date" && target.value.startsWith("0")) return;
  if (target.name === "check_in" && trip.check_in && trip.check_out <= trip.check_in) {
    trip.check_out = later(trip.check_in, USUAL_NIGHTS);
  }
  go(trip.check_in ? trip : { ...trip, check_out: target.name === "check_out" ? trip.check_out : "" });
}

async function start() {
  about = await lookUp("about");
  finder(find("#find-anchor"), read);
  finder(find("#find-candidate"), choose);
  form.onchange = onTripChange;
  form.onsubmit = (event) => event.preventDefault();
  find("#any-dates").onclick = () => go({ check_in: "", check_out: "" });
  addEventListener("popstate", refresh);
  await go({ anchor: state().anchor ?? (await lookUp("search"))[0]?.listing_id }, false);
}

start().catch(complain);
