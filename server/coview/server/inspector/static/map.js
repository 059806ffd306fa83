// A map from coordinates alone. The market's other homes draw its streets and its coast.

import { html, svg } from "./dom.js";
import { nameOf } from "./homes.js";

const WIDTH = 480;
const HEIGHT = 320;
const MARGIN = 28;
const KM_IN_DEGREE = 111.2;
const LEAST_KM = 1;

/** A map for each market of the strip, since one that held them all would show each as a point. */
export function maps(view, dotsOfMarket, choose) {
  const pins = pinsOf(view);
  return view.markets.map((name) => {
    const caption = name !== view.anchor.market && html("figcaption", {}, name);
    return html("figure", {}, caption, map(pins.filter(({ home }) => home.market === name), dotsOfMarket.get(name), choose));
  });
}

/** In the order drawn, so that the early slots and then the candidate lie on top. */
function pinsOf({ answer, anchor, shown, candidate }) {
  const slots = shown.map((home, place) => ({ home, label: place + 1, kind: answer.strip.listings[place].explore ? "explored" : "" }));
  const pins = [...slots.reverse(), { home: anchor, label: "★", kind: "anchor" }];
  if (!candidate) return pins;
  const own = pins.find(({ home }) => home.listing_id === candidate.listing_id) ?? { home: candidate, label: "?", kind: "outside" };
  return [...pins.filter((pin) => pin !== own), { ...own, kind: `${own.kind}.chosen` }];
}

/** A pin is {home, label, kind}, and a dot is [id, latitude, longitude]. */
function map(pins, dots, choose) {
  const placed = pins.filter(({ home }) => home.latitude !== null);
  if (!placed.length) return html("p.faint", {}, "These listings have no latitude and longitude.");
  const { project, pixelsInKm } = fit(placed.map(({ home }) => home));

  const others = dots.map(([id, latitude, longitude]) => {
    const [cx, cy] = project({ latitude, longitude });
    const inside = cx > 0 && cx < WIDTH && cy > 0 && cy < HEIGHT;
    return inside && svg("circle.dot", { cx, cy, r: 2.4, onclick: () => choose(id) }, svg("title", {}, id));
  });
  const marks = placed.map(({ home, label, kind }) =>
    svg(
      `g.pin.${kind}`,
      { transform: `translate(${project(home)})`, onclick: () => choose(home.listing_id) },
      svg("title", {}, nameOf(home)),
      svg("circle", { r: 11 }),
      svg("text", {}, label),
    ),
  );
  const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Map of the strip" };
  return svg("svg", frame, others, marks, scale(pixelsInKm));
}

function fit(homes) {
  const [origin] = homes;
  const squeeze = Math.cos((origin.latitude * Math.PI) / 180);
  // Longitudes wrap, so that a market on the date line stays in one piece.
  const kilometres = ({ latitude, longitude }) => [
    (((longitude - origin.longitude + 540) % 360) - 180) * squeeze * KM_IN_DEGREE,
    (origin.latitude - latitude) * KM_IN_DEGREE,
  ];
  const axes = [WIDTH, HEIGHT].map((pixels, axis) => {
    const values = homes.map((home) => kilometres(home)[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { pixels, middle: (low + high) / 2, zoom: (pixels - 2 * MARGIN) / Math.max(LEAST_KM, high - low) };
  });
  const pixelsInKm = Math.min(...axes.map(({ zoom }) => zoom));
  const project = (home) => kilometres(home).map((km, axis) => axes[axis].pixels / 2 + (km - axes[axis].middle) * pixelsInKm);
  return { project, pixelsInKm };
}

function scale(pixelsInKm) {
  const most = WIDTH / 4 / pixelsInKm;
  const power = 10 ** Math.floor(Math.log10(most));
  const km = power * [5, 2, 1].find((step) => step * power <= most);
  return svg(
    "g.scale",
    { transform: `translate(12 ${HEIGHT - 12})` },
    svg("rect", { width: km * pixelsInKm, height: 2 }),
    svg("text", { y: -5 }, km < 1 ? `${Math.round(1000 * km)} m` : `${km} km`),
  );
}
