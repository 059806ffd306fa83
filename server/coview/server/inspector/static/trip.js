// The form, and the request that it stands for. Each field has the name of its part of the address.

import { lookUp } from "./api.js";
import { later, nightsOf, stayText } from "./calendar.js";
import { fill, find, html } from "./dom.js";

const USUAL_NIGHTS = 3;
const form = find("#trip");
const { check_in: checkIn, check_out: checkOut } = form.elements;
let nights = USUAL_NIGHTS;

const listOf = (text = "") => text.split(",").map((item) => item.trim()).filter(Boolean);

/** Such as "38.7, -9.1, 2" as {latitude, longitude, km}. */
function numbersOf(text, field, names) {
  if (!text) return undefined;
  const numbers = text.trim().split(/[,\s]+/).map(Number);
  if (numbers.length !== names.length || !numbers.every(Number.isFinite)) throw new Error(`${field} needs ${names.length} numbers: ${names.join(", ")}.`);
  return Object.fromEntries(names.map((name, place) => [name, numbers[place]]));
}

export async function requestOf(view) {
  const { check_in, check_out, flexible_days, guests, min_price, max_price, min_total, max_total } = view;
  const trip = {
    ...{ check_in, check_out, flexible_days, guests, min_price, max_price, min_total, max_total },
    amenities: listOf(view.amenities),
    where: view.where && (await lookUp("conditions", { text: view.where })),
    area: numbersOf(view.area, "The area", ["south", "west", "north", "east"]),
    near: numbersOf(view.near, "Near", ["latitude", "longitude", "km"]),
  };
  const { visitor_id, session_id, count, surface } = view;
  const ids = { recent_listing_ids: listOf(view.recent), candidate_ids: listOf(view.candidates) };
  return { anchor_id: view.anchor, trip, visitor_id, session_id, count, surface, ...ids };
}

/** `spared` is a field that is being typed in. */
export function fillForm(view, spared) {
  for (const field of form.querySelectorAll("[name]")) {
    const value = view[field.name] ?? "";
    if (field.type === "radio") field.checked = field.value === value;
    else if (field !== spared) field.value = value;
    if (value) field.closest("details")?.setAttribute("open", "");
  }
  find("#any-dates").hidden = !view.check_in && !view.check_out;
  if (nightsOf(view) > 0) nights = nightsOf(view);
}

/** A session's remembered filters apply though the form is blank, so the form says which. */
export function showRemembered(trip = {}) {
  const bounds = (low, high) => [low && `from ${low}`, high && `up to ${high}`].filter(Boolean).join(" ");
  const filters = [
    ["dates", [], () => stayText(trip) + (trip.flexible_days ? `, ± ${trip.flexible_days} days` : "")],
    ["guests", ["guests"], () => `${trip.guests} guest${trip.guests > 1 ? "s" : ""}`],
    ["price", ["min_price", "max_price"], () => `${bounds(trip.min_price, trip.max_price)} a night`],
    ["total", ["min_total", "max_total"], () => `${bounds(trip.min_total, trip.max_total)} in all`],
    ["amenities", ["amenities"], () => trip.amenities.join(", ")],
    ["where", [], () => `conditions on ${trip.where.map(({ attribute }) => attribute).join(", ")}`],
    ["area", [], () => "an area of the map"],
    ["near", [], () => `within ${trip.near.km} km of a point`],
  ];
  const remembered = [];
  for (const [name, fields, words] of filters) {
    const applies = trip[`${name}_source`] === "SOURCE_SESSION";
    if (applies) remembered.push(words());
    for (const field of fields) form.elements[field].placeholder = applies && trip[field] ? `${trip[field]} (session)` : "any";
  }
  const note = html("p", {}, html("b", {}, "The session also filters on: "), `${remembered.join("; ")}.`);
  fill(find("#remembered"), note).hidden = !remembered.length;
}

/** `submit` is given the form's values, and whether they continue the last change. */
export function watchForm(submit) {
  // A date is typed a digit at a time, and passes through values that nobody means.
  let typing = false;
  let proposed = false;
  let submitted = false;
  const isStay = () => checkIn.value && checkIn.value < checkOut.value;

  function send() {
    submit(Object.fromEntries(new FormData(form)), typing && submitted);
    submitted = typing;
  }

  function settleDates(field) {
    if (field !== checkIn || isStay()) return;
    checkOut.value = checkIn.value && later(checkIn.value, nights);
  }

  form.addEventListener("keydown", ({ target }) => (typing = target.type === "date"));
  form.addEventListener("pointerdown", () => (typing &&= !isStay()));
  form.addEventListener("change", ({ target }) => {
    if (target.type !== "date") return send();
    if (target.value.startsWith("0")) return;
    if (target === checkIn && target.value && (proposed || !checkOut.value)) {
      checkOut.value = later(checkIn.value, nights);
      proposed = typing;
    }
    if (typing && !isStay()) return;
    settleDates(target);
    send();
  });
  form.addEventListener("focusout", ({ target }) => {
    const unfinished = typing && target.type === "date" && !isStay();
    typing = proposed = submitted = false;
    if (!unfinished) return;
    settleDates(target);
    send();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  find("#any-dates").addEventListener("click", () => submit({ check_in: "", check_out: "", flexible_days: "", min_total: "", max_total: "" }));
}
