// A map from coordinates alone. The market's other homes draw its streets and its coast.

import { html, svg } from "./dom.js";
import { nameOf } from "./homes.js";

const WIDTH = 480;
const HEIGHT = 320;
const MARGIN = 28;
const KM_IN_DEGREE = 111.2;
const LEAST_KM = 1;
const LEAST_DRAG = 8;

/** A map for each market of the strip, since one that held them all would show each as a point. */
export function maps(view, dotsOfMarket, actions) {
  const pins = pinsOf(view);
  return view.markets.map((name) => {
    const caption = name !== view.anchor.market && html("figcaption", {}, name);
    return html("figure", {}, caption, map(pins.filter(({ home }) => home.market === name), dotsOfMarket.get(name), view.answer.strip.trip, actions));
  });
}

const kindOf = ({ explore, promoted }) => (promoted ? "promoted" : explore ? "explored" : "");

/** In the order drawn, so that the early slots and then the candidate lie on top. */
function pinsOf({ answer, anchor, shown, candidate }) {
  const slots = shown.map((home, place) => ({ home, label: place + 1, kind: kindOf(answer.strip.listings[place]) }));
  const pins = [...slots.reverse(), { home: anchor, label: "★", kind: "anchor" }];
  if (!candidate) return pins;
  const own = pins.find(({ home }) => home.listing_id === candidate.listing_id) ?? { home: candidate, label: "?", kind: "outside" };
  return [...pins.filter((pin) => pin !== own), { ...own, kind: `${own.kind}.chosen` }];
}

/** A pin is {home, label, kind}, and a dot is [id, latitude, longitude]. */
function map(pins, dots, trip, { choose, setArea }) {
  const placed = pins.filter(({ home }) => home.latitude !== null);
  if (!placed.length) return html("p.faint", {}, "These listings have no latitude and longitude.");
  const { project, locate, pixelsInKm } = fit([...placed.map(({ home }) => home), ...cornersOf(trip.area)]);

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
  const [cx, cy] = trip.near ? project(trip.near) : [];
  const limits = [
    trip.area && svg("rect.limit", rectangle(...cornersOf(trip.area).map(project))),
    trip.near && svg("circle.limit", { cx, cy, r: trip.near.km * pixelsInKm }),
  ];
  return draggable(svg("svg", frame, limits, others, marks, scale(pixelsInKm)), (northWest, southEast) => {
    const [[north, west], [south, east]] = [northWest, southEast].map(locate);
    setArea([south, west, north, east].map((degrees) => +degrees.toFixed(5)).join(", "));
  });
}

const cornersOf = (area) => (area ? [{ latitude: area.north, longitude: area.west }, { latitude: area.south, longitude: area.east }] : []);

const rectangle = ([x, y], [otherX, otherY]) => ({ x: Math.min(x, otherX), y: Math.min(y, otherY), width: Math.abs(x - otherX), height: Math.abs(y - otherY) });

/** A finger that drags scrolls the page, so only a mouse or a pen draws an area. */
function draggable(picture, onDrawn) {
  const pointOf = ({ clientX, clientY }) => {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(picture.getScreenCTM().inverse());
    return [x, y];
  };
  let start, box, outline;
  picture.onpointerdown = (event) => (start = event.pointerType !== "touch" && event.button === 0 && pointOf(event));
  picture.onpointermove = (event) => {
    if (!start || !event.buttons) return;
    box = rectangle(start, pointOf(event));
    if (!outline && Math.min(box.width, box.height) < LEAST_DRAG) return;
    picture.setPointerCapture(event.pointerId);
    outline?.remove();
    outline = picture.appendChild(svg("rect.limit", box));
  };
  picture.onpointerup = () => {
    if (outline) onDrawn([box.x, box.y], [box.x + box.width, box.y + box.height]);
    start = outline = undefined;
  };
  return picture;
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
  const locate = (point) => {
    const [east, south] = point.map((pixel, axis) => axes[axis].middle + (pixel - axes[axis].pixels / 2) / pixelsInKm);
    return [origin.latitude - south / KM_IN_DEGREE, ((origin.longitude + east / squeeze / KM_IN_DEGREE + 540) % 360) - 180];
  };
  return { project, locate, pixelsInKm };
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
