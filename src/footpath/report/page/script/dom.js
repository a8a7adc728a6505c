// Creates DOM elements. Strings are only ever added as text, never as markup.

/**
 * Creates an element, as in `h("a.button", { href, onclick }, ...children)`. `h` is hyperscript's usual name.
 * Attributes that are null are omitted, and so are children that are null or false.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  return setChildren(element, children);
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Makes `drawResponsiveElements` call `draw(width)` whenever the width of `element` has changed. */
export function makeResponsive(element, draw) {
  let drawnWidth = 0;
  element.classList.add("responsive");
  element.addEventListener("layout", () => {
    if (element.clientWidth && element.clientWidth !== drawnWidth) draw((drawnWidth = element.clientWidth));
  });
  return element;
}

export function drawResponsiveElements() {
  for (const element of document.querySelectorAll(".responsive")) element.dispatchEvent(new Event("layout"));
}

export function downloadBlob(blob, fileName) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Returns `localStorage`, or a stand-in where the browser denies access, as in a sandboxed frame. */
export function getStorage() {
  try {
    return localStorage;
  } catch {
    return { getItem: () => null, setItem: () => {} };
  }
}
