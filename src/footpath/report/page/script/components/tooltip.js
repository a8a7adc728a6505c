// The single tooltip.

import { h, setChildren } from "../dom.js";

const MARGIN = 8;
const tooltip = document.getElementById("tooltip");

/** Shows `title` and `rows` of [label, value] beside `anchor`, a rectangle in viewport coordinates. */
export function showTooltip(anchor, title, rows) {
  const lines = rows.filter(Boolean).map(([label, value]) => h("p", h("span", label), h("b", value)));
  setChildren(tooltip, h("strong", title), lines).hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth, offsetHeight } = tooltip;
  const fitsBelow = anchor.bottom + MARGIN + offsetHeight < clientHeight;
  tooltip.style.left = `${Math.max(MARGIN, Math.min(anchor.left + 12, clientWidth - offsetWidth - MARGIN))}px`;
  tooltip.style.top = `${Math.max(MARGIN, fitsBelow ? anchor.bottom + MARGIN : anchor.top - offsetHeight - MARGIN)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

addEventListener("scroll", hideTooltip, { capture: true, passive: true });
addEventListener("pointerdown", hideTooltip, { capture: true });
addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip());
