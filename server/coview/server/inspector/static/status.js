// Faults and waiting. Both show at the foot of the window, wherever the page is scrolled to.

import { fill, find, html } from "./dom.js";

const SLOW_MILLISECONDS = 400;
let timer;

/** With no error, this clears the last one. */
export function complain(error, retry) {
  const again = retry && html("button.retry", { onclick: retry }, "Try again");
  fill(find("#fault"), error ? [html("p", {}, error.message), again] : []).hidden = !error;
}

/** While an answer is slow, the last one is hidden, so that it cannot pass for the new one. */
export function setWaiting(isWaiting) {
  const show = (isSlow) => {
    find("#waiting").hidden = !isSlow;
    find("main").classList.toggle("waiting", isSlow);
  };
  clearTimeout(timer);
  if (isWaiting) timer = setTimeout(show, SLOW_MILLISECONDS, true);
  else show(false);
}
