// The page's state is its address after the #, so that a view can be shared and Back works.

import { explain, lookUp, lookUpHomes } from "./api.js";
import { book, cancel, drawBookings, standingBookings } from "./bookings.js";
import { stayOf, stayText } from "./calendar.js";
import { fill, find, html } from "./dom.js";
import { finder } from "./finder.js";
import { anchorView, card } from "./homes.js";
import { maps } from "./map.js";
import { complain, setWaiting } from "./status.js";
import { fillForm, requestOf, showRemembered, watchForm } from "./trip.js";
import { funnel, why } from "./why.js";

const LEAVING_MILLISECONDS = 350;
// Seeds the random slot, which would otherwise change with every click.
const REQUEST_ID = "inspector";

const dotsOfMarket = new Map();
let about;
let markets = [];
let latest = 0;

const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
// On a narrow screen the explanation lies far below the cards.
const choose = (candidate) => go({ candidate }).then(() => find("#why .verdict")?.scrollIntoView({ block: "nearest" }));
const setArea = (area) => go({ area });
const read = (anchor) => go({ anchor, candidate: "" });

function go(changes, replace = false) {
  const kept = Object.entries({ ...state(), ...changes }).filter(([, value]) => value);
  const address = `#${new URLSearchParams(kept)}`;
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
  fillForm(state(), document.activeElement);
  return refresh();
}

async function refresh() {
  const turn = ++latest;
  const focusKey = document.activeElement.dataset.key;
  setWaiting(true);
  const view = await load().catch((fault) => ({ fault }));
  if (turn !== latest) return;
  setWaiting(false);
  complain(view.fault, refresh);
  const trip = view.answer?.strip.trip;
  // Even a trip that is refused shows its anchor.
  fill(find("#anchor"), view.anchor ? anchorView(view.anchor, trip ?? {}) : []);
  showRemembered(trip);
  if (view.bookings) drawBookings(view.bookings, (booking) => change(cancel(booking), refresh));
  find("#results").hidden = !view.answer;
  if (view.answer) draw(view);
  else ["#strip", "#why"].forEach((part) => fill(find(part)));
  // Drawing replaces the button that had the keyboard's focus.
  if (focusKey && document.activeElement === document.body) {
    const buttons = [...document.querySelectorAll("[data-key]")];
    (buttons.find(({ dataset }) => dataset.key === focusKey) ?? find("#why button"))?.focus({ preventScroll: true });
  }
}

/** All that the page shows. If only the strip fails, the rest comes with its `fault`. */
async function load() {
  about ??= await lookUp("about");
  fill(find("#attributes"), `Such as bedrooms>=2; room_type=@anchor. The attributes are ${about.attributes.join(", ")}.`);
  if (!state().anchor) {
    const [first] = await lookUp("search");
    history.replaceState(null, "", `#${new URLSearchParams({ ...state(), anchor: first?.listing_id ?? "" })}`);
  }
  const now = state();
  const [[anchor], bookings, strip] = await Promise.all([
    lookUpHomes([now.anchor]),
    about.booking ? standingBookings() : [],
    loadStrip(now).catch((fault) => ({ fault })),
  ]);
  return { anchor, bookings, ...strip };
}

async function loadStrip(now) {
  const answer = await explain({ request: await requestOf(now), candidate_id: now.candidate, request_id: REQUEST_ID });
  const ids = answer.strip.listings.map((slot) => slot.listing_id);
  const [anchor, candidate, ...shown] = await lookUpHomes([now.anchor, now.candidate ?? now.anchor, ...ids]);
  const names = [...new Set((shown.length ? shown : [anchor]).map((home) => home.market))];
  const unseen = names.filter((name) => !dotsOfMarket.has(name));
  await Promise.all(unseen.map(async (name) => dotsOfMarket.set(name, await lookUp("market", { name }))));
  return { answer, shown, candidate: now.candidate && candidate, markets: names };
}

function draw(view) {
  const { answer, shown, candidate } = view;
  const { strip } = answer;
  const actions = { choose, book: about.booking && strip.trip.check_in && bookHome };
  const before = new Set([...find("#strip").children].map((element) => element.dataset.id));
  const cards = shown.map((home, place) => card(home, strip.listings[place], place, stayOf(strip.listings[place], strip.trip), actions));
  for (const element of cards) {
    element.classList.toggle("chosen", element.dataset.id === candidate?.listing_id);
    element.classList.toggle("arriving", before.size > 0 && !before.has(element.dataset.id));
  }
  markets = view.markets;
  fill(find("#strip"), cards);
  fill(find("#strip-note"), noteOn(strip));
  fill(find("#funnel"), funnel(answer));
  fill(find("#map"), maps(view, dotsOfMarket, { choose, setArea }));
  const hint = html("p.faint", {}, "See which night, rule or cap kept a home out, or what its score is made of.");
  fill(find("#why"), candidate ? why(view, buttonsFor(candidate, answer, actions), choose) : hint);
  fill(find("#about"), `${about.listings.toLocaleString("en")} listings · snapshot ${strip.snapshot_version}`);
}

function noteOn({ eligible_count, trip, shortfall, arm, stale, anchor_check_in: check_in, anchor_check_out: check_out }) {
  const dates = trip.check_in ? `for ${stayText(trip)}${trip.flexible_days ? ", or dates near those" : ""}` : "with no dates given";
  const shifted = check_in && `The home being read is free for ${stayText({ check_in, check_out })} instead.`;
  const undated = about.booking && !trip.check_in && "Set dates to book one.";
  const notes = [shifted, shortfall, arm && `Arm: ${arm}.`, stale && "The calendar may be stale.", undated];
  return [`${eligible_count.toLocaleString("en")} eligible ${dates}.`, ...notes].filter(Boolean).join(" ");
}

function buttonsFor(home, { eligible, slot, strip }, actions) {
  // With flexible dates, only a slot says which nights its home is offered for.
  const stay = (slot || !strip.trip.flexible_days) && stayOf(strip.listings[slot - 1], strip.trip);
  return [
    actions.book && eligible && stay && html("button.primary.book", { "data-key": "book", onclick: () => actions.book(home, stay) }, "Book these nights"),
    html("button.read", { "data-key": "read", onclick: () => read(home.listing_id) }, "Show its strip"),
  ];
}

function bookHome(home, stay) {
  return change(book(home, stay), () => {
    [...find("#strip").children].find((element) => element.dataset.id === home.listing_id)?.classList.add("leaving");
    setTimeout(go, LEAVING_MILLISECONDS, { candidate: home.listing_id });
  });
}

/** Waits for an event to be applied. One that timed out may have been, so the page is reloaded. */
function change(applying, then) {
  setWaiting(true);
  return applying.then(then, (fault) => refresh().then(() => complain(fault)));
}

function showAddress() {
  fillForm(state());
  refresh();
}

finder(find("#find-anchor"), read, () => []);
finder(find("#find-candidate"), choose, () => markets);
watchForm(go);
addEventListener("popstate", showAddress);
showAddress();
