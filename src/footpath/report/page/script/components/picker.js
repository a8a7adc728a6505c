// A search box that selects one name, following the combobox pattern of WAI-ARIA.

import { IS_EXPLORER } from "../data/site.js";
import { h, setChildren } from "../dom.js";
import { formatInteger } from "../format.js";
import { decodeName, findSimilarItems, searchItems } from "../names.js";

const MAX_OPTION_COUNT = 40;

/**
 * `items` lists { name, views, text }, where `text` is shown for `name` if given. `onSelect` receives a name.
 * With `emptyLabel`, a first option selects null. With `acceptsText`, the typed text is an option too, since
 * the server also resolves patterns and pages that are not among `items`.
 */
export function createPicker({
  id,
  label,
  items,
  selected,
  onSelect,
  emptyLabel,
  placeholder = "Search",
  acceptsText = IS_EXPLORER,
}) {
  const selectedText = selected == null ? (emptyLabel ?? "") : decodeName(selected);
  const list = h("ul", { id: `${id}-list`, role: "listbox", "aria-label": label, tabindex: -1, hidden: "" });
  let [options, activeIndex] = [[], 0];

  function showOptions(search) {
    const matches = searchItems(items, search).slice(0, MAX_OPTION_COUNT);
    options = matches.length ? matches : findSimilarItems(items, search);
    if (emptyLabel && !search) options.unshift({ name: null, text: emptyLabel });
    if (acceptsText && search && !matches.some(({ name }) => name === search)) {
      const isPattern = /\*|^POST /.test(search);
      options.splice(isPattern ? 0 : options.length, 0, { name: search, text: `Use “${search}”` });
    }
    const elements = options.map(({ name, text, views }, index) =>
      h(
        "li",
        { id: `${id}-option-${index}`, role: "option", onclick: () => selectOption(index) },
        h("span.name", text ?? decodeName(name)),
        views != null && h("span.share", formatInteger(views)),
      ),
    );
    const isUnknown = !matches.length && options[0]?.name !== search;
    setChildren(
      list,
      isUnknown && h("li.muted", { role: "presentation" }, "No match. The nearest:"),
      elements,
    );
    setExpanded(true);
    activateOption(0);
  }

  function setExpanded(isExpanded) {
    list.hidden = !isExpanded;
    input.setAttribute("aria-expanded", isExpanded);
  }

  function activateOption(index) {
    activeIndex = (index + options.length) % options.length;
    list.querySelectorAll("[role=option]").forEach((option, optionIndex) => {
      option.setAttribute("aria-selected", optionIndex === activeIndex);
      if (optionIndex === activeIndex) option.scrollIntoView({ block: "nearest" });
    });
    input.setAttribute("aria-activedescendant", `${id}-option-${activeIndex}`);
  }

  function collapseList() {
    setExpanded(false);
    input.value = selectedText;
  }

  function selectOption(index) {
    collapseList();
    onSelect(options[index].name);
  }

  function onkeydown(event) {
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (offset && list.hidden) showOptions("");
    else if (offset) activateOption(activeIndex + offset);
    else if (event.key === "Enter" && !list.hidden && options.length) selectOption(activeIndex);
    else if (event.key === "Escape" && !list.hidden) collapseList();
    else return;
    event.preventDefault();
  }

  const input = h("input", {
    id,
    type: "text",
    role: "combobox",
    value: selectedText,
    placeholder,
    autocomplete: "off",
    spellcheck: false,
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    "aria-expanded": false,
    onfocus: () => input.select(),
    onclick: () => {
      if (!list.hidden) return;
      input.select();
      showOptions("");
    },
    oninput: () => showOptions(input.value.trim()),
    onblur: collapseList,
    onkeydown,
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // Otherwise the input would blur first.
  return h(".picker", h("label", { for: id }, label), input, list);
}
