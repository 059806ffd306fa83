// A home's nights. Days are whole numbers since 1970, so that no time zone can shift them.

import { html } from "./dom.js";

const DAY = 86_400_000;
const RIBBON_NIGHTS = 42;
const RIBBON_LEAD = 14;

const dayOf = (iso) => Date.parse(iso) / DAY;
const spell = (day, parts) => new Date(day * DAY).toLocaleDateString("en-GB", { timeZone: "UTC", ...parts });

export const later = (iso, days) => new Date((dayOf(iso) + days) * DAY).toISOString().slice(0, 10);

export const nightsOf = ({ check_in, check_out }) => dayOf(check_out) - dayOf(check_in);

/** The nights that a slot is offered for, which flexible dates may have shifted. */
export const stayOf = (slot, trip) => (slot?.check_in ? slot : trip);

/** Such as "10–14 Jul 2027". */
export function stayText({ check_in, check_out }) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", dateStyle: "medium" });
  return format.formatRange(new Date(check_in), new Date(check_out));
}

/** Six weeks around the trip, a tick for each night. */
export function ribbon(home, trip) {
  const first = Math.max(dayOf(home.today), dayOf(trip.check_in || home.today) - RIBBON_LEAD);
  const nights = Array.from({ length: RIBBON_NIGHTS }, (_, place) => night(home, trip, first + place));
  return home.nights && html("div.ribbon", { role: "img", "aria-label": "Open nights" }, nights);
}

/** The month of the trip and the next. */
export function months(home, trip) {
  if (!home.nights) return html("p.faint", {}, "No night of this market is known.");
  const start = new Date(trip.check_in || home.today);
  const firsts = [0, 1, 2].map((step) => Date.UTC(start.getUTCFullYear(), start.getUTCMonth() + step) / DAY);
  return html("div.months", {}, [0, 1].map((step) => month(home, trip, firsts[step], firsts[step + 1])));
}

function month(home, trip, first, end) {
  const days = Array.from({ length: end - first }, (_, place) => night(home, trip, first + place, place + 1));
  // Day 0 was a Thursday, and weeks start on Monday.
  days[0].style.gridColumnStart = ((first + 3) % 7) + 1;
  const weekdays = [..."MTWTFSS"].map((letter) => html("i", {}, letter));
  return html("div.month", {}, html("b", {}, spell(first, { month: "long", year: "numeric" })), weekdays, days);
}

function night(home, trip, day, label) {
  const state = { 1: "open", 0: "closed" }[home.nights[day - dayOf(home.today)]] ?? "unknown";
  const stay = day >= dayOf(trip.check_in) && day < dayOf(trip.check_out) ? "stay" : "";
  return html(`i.${state}.${stay}`, { title: `${spell(day, { dateStyle: "medium" })}: ${state}` }, label);
}
