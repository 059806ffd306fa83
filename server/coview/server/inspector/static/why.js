// Explain's answer: the funnel, and one candidate's fate.

import { months } from "./calendar.js";
import { bar, html } from "./dom.js";
import { detailsOf, factsOf, nameOf } from "./homes.js";

const NAMES = {
  market: "In the market",
  listed: "Listed",
  nights: "Nights open",
  stay_rules: "Stay allowed",
  bookable_soon: "Bookable soon",
  guests: "Fits the party",
  price: "In the price range",
  amenities: "Has the amenities",
  excluded: "Not this home",
  shortlist: "On the shortlist",
  strip: "In the strip",
  cosine: "Similarity",
  listing: "Its own standing",
  coviews: "Viewed together",
  guesses: "Guessed trip",
  session: "Like recent views",
  viewed: "Already viewed",
  ranker: "Learned ranker",
  trips: "Booked on next trips",
  destination: "Its destination",
};

const named = (name) => NAMES[name] ?? name.replaceAll("_", " ");
const part = (title, content) => html("div", {}, html("h4", {}, title), content);

/** The steps that the candidate fails are marked. */
export function funnel({ funnel: steps, removed_by: obstacles }) {
  const most = Math.max(1, ...steps.map(({ count }) => count));
  return steps.map(({ name, count }) =>
    html(
      `li.${obstacles.some((each) => each.name === name) ? "stopped" : ""}`,
      { "data-step": name },
      html("span", {}, named(name)),
      bar(count / most),
      html("b", {}, count.toLocaleString("en")),
    ),
  );
}

export function why(home, answer, actions) {
  const obstacles = [...answer.removed_by, ...answer.skipped_by];
  const unsaid = obstacles.filter(({ detail }) => !answer.summary.includes(detail));
  return [
    html("div", {}, html("h3", {}, nameOf(home)), html("p", {}, factsOf(home)), html("p.faint", {}, detailsOf(home))),
    verdict(answer),
    unsaid.length > 0 && part("Also", html("ul", {}, unsaid.map(({ detail }) => html("li", {}, detail)))),
    html("div.actions", {}, actions),
    answer.eligible && answer.score && part(`Score ${answer.score.total.toFixed(3)}`, terms(answer.score.terms)),
    part("Calendar", months(home, answer.strip.trip)),
    home.description && part("Description", html("p.faint.description", {}, home.description)),
    home.amenities?.length > 0 && part("Amenities", html("p.faint.description", {}, home.amenities.join(", "))),
  ];
}

function verdict({ shown, eligible, slot, summary }) {
  const [kind, title] = shown
    ? ["shown", `Shown in slot ${slot}`]
    : eligible
      ? ["eligible", "Eligible, but not shown"]
      : ["removed", "Filtered out"];
  return html(`p.verdict.${kind}`, {}, html("b", {}, title), summary);
}

function terms(values) {
  const most = Math.max(1e-9, ...values.map(({ value }) => Math.abs(value)));
  const rows = values.map(({ name, value }) =>
    html("li", {}, html("span", {}, named(name)), bar(Math.abs(value) / most, value < 0 ? "negative" : ""), html("b", {}, value.toFixed(3))),
  );
  return html("ul.bars", {}, rows);
}
