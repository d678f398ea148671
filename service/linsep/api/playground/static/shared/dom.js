// DOM construction. String children become text nodes, so user input is never parsed as HTML.

export const getElement = (id) => document.getElementById(id);

/** Replaces the children of `parent`, and returns it. Flattens nested arrays, and skips false, null and undefined. */
export function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return parent;
}

/** Creates an HTML element. `selector` has the form "tag.class.class". */
export function createElement(selector, { style, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  Object.assign(element.style, style);
  return setChildren(element, children);
}

export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return setChildren(element, children);
}

/** Skips the update if `text` is unchanged, so that a screen reader does not announce a live region again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
