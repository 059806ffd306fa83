// The form, and the request that it stands for. Each field has the name of its part of the address.

import { later, nightsOf, stayText } from "./calendar.js";
import { fill, find, html } from "./dom.js";

const USUAL_NIGHTS = 3;
const form = find("#trip");
const { check_in: checkIn, check_out: checkOut } = form.elements;
let nights = USUAL_NIGHTS;

const listOf = (text = "") => text.split(",").map((item) => item.trim()).filter(Boolean);

export function requestOf(view) {
  const { check_in, check_out, guests, min_price, max_price } = view;
  const trip = { check_in, check_out, guests, min_price, max_price, amenities: listOf(view.amenities) };
  const { visitor_id, session_id, count, surface } = view;
  return { anchor_id: view.anchor, trip, visitor_id, session_id, recent_listing_ids: listOf(view.recent), count, surface };
}

/** `spared` is a field that is being typed in. */
export function fillForm(view, spared) {
  for (const field of form.querySelectorAll("[name]")) {
    const value = view[field.name] ?? "";
    if (field.type === "radio") field.checked = field.value === value;
    else if (field !== spared) field.value = value;
    if (value) field.closest("details")?.setAttribute("open", "");
  }
  if (nightsOf(view) > 0) nights = nightsOf(view);
}

/** A session's remembered filters apply though the form is blank, so the form says which. */
export function showRemembered(trip = {}) {
  const bounds = (low, high) => [low && `from ${low}`, high && `up to ${high}`].filter(Boolean).join(" ");
  const filters = [
    ["dates", [], () => stayText(trip)],
    ["guests", ["guests"], () => `${trip.guests} guest${trip.guests > 1 ? "s" : ""}`],
    ["price", ["min_price", "max_price"], () => `${bounds(trip.min_price, trip.max_price)} a night`],
    ["amenities", ["amenities"], () => trip.amenities.join(", ")],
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
  find("#any-dates").addEventListener("click", () => submit({ check_in: "", check_out: "" }));
}
