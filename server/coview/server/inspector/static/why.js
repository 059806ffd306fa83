// Explain's answer: the funnel, and one candidate's fate.

import { months, stayOf, stayText } from "./calendar.js";
import { bar, html } from "./dom.js";
import { detailsOf, factsOf, nameOf, pricesOf, termsOf } from "./homes.js";

const NAMES = {
  market: "In the market",
  listed: "Listed",
  nights: "Nights open",
  stay_rules: "Stay allowed",
  bookable_soon: "Bookable soon",
  guests: "Fits the party",
  price: "In the price range",
  total: "Total in range",
  amenities: "Has the amenities",
  where: "Meets the conditions",
  area: "In the area",
  near: "Near the point",
  candidates: "Among the ids given",
  hidden: "No rule hides it",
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
  shift: "Shifted dates",
};

const named = (name) => NAMES[name] ?? (name.startsWith("rule: ") ? `Rule: ${name.slice(6)}` : name.replaceAll("_", " "));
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

export function why({ candidate: home, answer, shown }, actions, choose) {
  const slot = answer.strip.listings[answer.slot - 1];
  const attributes = Object.entries(home.attributes).map(([name, value]) => `${name}: ${[value].flat().join(", ")}`);
  return [
    html("div", {}, html("h3", {}, nameOf(home)), html("p", {}, factsOf(home)), html("p.faint", {}, detailsOf(home))),
    verdict(answer, shown, choose),
    html("div.actions", {}, actions),
    slot?.total_price && part(`Price for ${stayText(stayOf(slot, answer.strip.trip))}`, pricesOf(slot)),
    answer.rules?.length > 0 && part("Rules that affect it", html("p.rules", {}, answer.rules.join(", "))),
    answer.eligible && answer.score && part(`Score ${answer.score.total.toFixed(3)}`, terms(answer.score.terms)),
    part("Calendar", months(home, stayOf(slot, answer.strip.trip))),
    termsOf(home) && part("Fees and stay rules", html("p.faint.terms", {}, termsOf(home))),
    attributes.length > 0 && part("Attributes", html("p.faint.description", {}, attributes.join("\n"))),
    home.description && part("Description", html("p.faint.description", {}, home.description)),
    home.amenities?.length > 0 && part("Amenities", html("p.faint.description", {}, home.amenities.join(", "))),
  ];
}

function verdict(answer, shown, choose) {
  const { slot, rank, strip } = answer;
  const ranks = `It ranks ${rank.toLocaleString("en")} of ${strip.eligible_count.toLocaleString("en")} by score.`;
  const reasons = [...answer.removed_by, ...answer.skipped_by].map((each) => obstacle(each, shown, choose));
  const box = (kind, title, ...words) => html(`div.verdict.${kind}`, {}, html("b", {}, title), ...words);
  if (!answer.eligible) return box("removed", "Filtered out", reasons);
  if (answer.shown) {
    const { explore, promoted } = strip.listings[slot - 1];
    return box("shown", `Shown in slot ${slot}`, ranks, explore && " It was drawn at random.", promoted && " A rule pinned it there.");
  }
  return box("eligible", "Eligible, but not shown", ranks, reasons.length ? reasons : ` The strip has ${shown.length} slots.`);
}

/** A cap names the slots that fill it by their ids. Here they are shown by number and name. */
function obstacle({ name, detail }, shown, choose) {
  const [withoutDistance, distance] = detail.split(" lie within ");
  const isNamed = ({ listing_id: id }) => `, ${withoutDistance.replace(/^(it is a twin of|its host already has) /, "")}, `.includes(`, ${id}, `);
  const lead = { twin: "It is a twin of:", host_cap: "Its host already has:", nearby_cap: `These already lie within ${distance}:` }[name];
  const slots = shown.map(
    (home, place) =>
      isNamed(home) &&
      html("button.link", { "data-key": `cap ${home.listing_id}`, onclick: () => choose(home.listing_id) }, `Slot ${place + 1}: ${nameOf(home)}`),
  );
  if (lead && slots.some(Boolean)) return html("p.obstacle", {}, lead, slots);
  return html("p.obstacle", {}, `${detail[0].toUpperCase()}${detail.slice(1)}.`);
}

function terms(values) {
  const most = Math.max(1e-9, ...values.map(({ value }) => Math.abs(value)));
  const rows = values.map(({ name, value }) =>
    html("li", {}, html("span", {}, named(name)), bar(Math.abs(value) / most, value < 0 ? "negative" : ""), html("b", {}, value.toFixed(3))),
  );
  return html("ul.bars", {}, rows);
}
