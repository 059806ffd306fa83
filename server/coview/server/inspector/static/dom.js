// Elements are built, never parsed, so a listing's words can only ever be text.

export const find = (selector) => document.querySelector(selector);

/** An element from "tag.class.class", its attributes, and its children. */
export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/** Replace an element's children, leaving out those that are false or absent. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

export function bar(share, kind = "") {
  return html(`span.bar.${kind}`, { style: { width: `${100 * share}%` } });
}

function builder(namespace) {
  return (name, { style = {}, onclick, ...attributes } = {}, ...children) => {
    const [tag, ...classes] = name.split(".").filter(Boolean);
    const element = document.createElementNS(namespace, tag);
    element.classList.add(...classes);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    for (const [key, value] of Object.entries(style)) element.style.setProperty(key, value);
    if (onclick) element.addEventListener("click", onclick);
    return fill(element, ...children);
  };
}
