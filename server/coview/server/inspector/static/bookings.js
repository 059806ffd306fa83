// Booking from the page. Each booking stays listed, with its Cancel button, until it is cancelled.

import { applyEvent, lookUp } from "./api.js";
import { stayText } from "./calendar.js";
import { fill, find, html } from "./dom.js";

export function book({ listing_id }, { check_in, check_out }) {
  return applyEvent({ listing_id, revision: 1, block: { block_id: `inspector-${Date.now()}`, check_in, check_out } });
}

export function cancel({ listing_id, revision, block }) {
  return applyEvent({ listing_id, revision: revision + 1, block: { ...block, cancelled: true } });
}

export const standingBookings = () => lookUp("bookings");

export function drawBookings(bookings, onCancel) {
  const row = (booking) =>
    html(
      "li",
      {},
      html("p", {}, html("b", {}, booking.name || `Listing ${booking.listing_id}`), ` is booked for ${stayText(booking.block)}.`),
      html("button.cancel", { onclick: () => onCancel(booking) }, "Cancel"),
    );
  fill(find("#bookings"), bookings.toReversed().map(row));
}
