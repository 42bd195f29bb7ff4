// Elements and figures. Strings only ever enter the page as text nodes.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
export const number = (value) => numbers.format(value);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

// Leaves the section alone if nothing changed, or while the reader selects text in it.
export function fill(id, note, ...children) {
  const old = document.querySelector(`#${id} .body`), fresh = element("div", "body", ...children);
  const small = document.querySelector(`#${id} small`), selection = getSelection();
  if (small) small.textContent = note;
  if (old.isEqualNode(fresh) || (!selection.isCollapsed && old.contains(selection.anchorNode))) return;
  const { scrollTop } = old;
  old.replaceChildren(...fresh.childNodes);
  old.scrollTop = scrollTop;
}
