// The explorer. The address holds the whole view, and everything on screen is drawn from it.

const ON_SCREEN = 20, ON_PAPER = 200;
const [section, box, choices, sorter, chance, pages] = (
  ["rules", "search", "choices", "sort", "chance", "pages"].map(id => document.getElementById(id)));
const body = section.querySelector("tbody");

const amount = number => number.toLocaleString("en");
const many = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;
const address = () => new URLSearchParams(location.hash.slice(1));

function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share > 0.999 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// The address with some keys changed. A key whose value is null goes.
function changed(changes) {
  const next = address();
  for (const [key, values] of Object.entries(changes)) {
    next.delete(key);
    for (const value of [values ?? []].flat()) next.append(key, value);
  }
  return `#${next}`;
}

const AFRESH = { page: null, dot: null, rule: null };
const NO_SEARCH = { ...AFRESH, text: null, item: null, has: null, lacks: null, then: null };

// A whole spell of typing is one step of the browser's history.
let isTyping = false;
function go(changes, typing = false) {
  history[typing && isTyping ? "replaceState" : "pushState"](null, "", changed(changes));
  isTyping = typing;
  draw();
}

function currentView() {
  const given = address(), number = key => (/^\d+$/.test(given.get(key)) ? +given.get(key) : null);
  const sort = Object.hasOwn(measures, given.get("sort")) ? given.get("sort") : "significant";
  return {
    ...searchOf(given), sort, text: given.get("text"), hidesChance: given.get("chance") === "hide",
    page: number("page"), dot: number("dot"), rule: number("rule"),
  };
}

function row(rule, isChosen) {
  const chip = item => element("code", {}, item.label);
  const text = antecedentOf(rule).flatMap(item => [" & ", chip(item)]).slice(1);
  text.push(" → ", element("b", {}, chip(consequentOf(rule))));
  if (!significant[rule]) text.push(" ", element("em", {}, "chance?"));
  const figures = [
    amount(counts[rule]), amount(matches[rule]), percent(measures.confidence(rule)),
    percent(measures.wilson(rule)), measures.lift(rule).toFixed(2),
  ];
  const line = element("tr", { tabIndex: 0, ariaCurrent: isChosen }, element("td", {}, ...text),
    ...figures.map(figure => element("td", { className: "number" }, figure)));
  line.dataset.rule = rule;
  return line;
}

function countText(view, listed) {
  const part = held.whole ? ` on this page, a part of all ${held.whole}` : "";
  const all = `the ${many(lengths.length, "rule")}${part}`;
  if (view.unknown) {
    return spellings.get(plain(view.unknown))?.length > 1
      ? `“${view.unknown}” could be several items; choose one.`
      : `No item is called “${view.unknown}” in ${all}.`;
  }
  const lucky = listed.reduce((sum, rule) => sum + !significant[rule], 0);
  const where = view.dot === null ? "" : ", in the chosen dot";
  return `${amount(listed.length)} of ${all}${where}.`
    + (lucky ? ` Of these, ${amount(lucky)} could be chance.` : "");
}

// Links that move a lone item to another side of the rule, and that leave a dot.
function shortcuts(view) {
  const link = (text, changes, isCurrent = false) => element(
    "a", { href: changed(changes), ariaCurrent: isCurrent }, text);
  const links = view.dot === null ? [] : [link("Show every dot", AFRESH)];
  const [name, ...more] = SIDES.flatMap(side => view[side]);
  if (view.unknown || more.length || view.lacks.length || itemNamed.get(name)?.sides !== "both") {
    return links;
  }
  const sides = { item: "On either side", has: "As a condition", then: "As the outcome" };
  return [...links, ...Object.entries(sides).map(([side, text]) => (
    link(text, { ...NO_SEARCH, [side]: name }, view[side].length > 0)))];
}

function draw(size = ON_SCREEN) {
  const view = currentView(), found = view.unknown ? [] : matching(view);
  const listed = view.dot === null ? found : found.filter(rule => dotOf[rule] === view.dot);
  const spelt = view.then.length === 1 && view.has.length
    ? listed.find(rule => lengths[rule] === view.has.length) : null;
  const chosen = view.rule ?? (listed.length === 1 ? listed[0] : spelt);
  const last = Math.max(1, Math.ceil(listed.length / ON_SCREEN));
  const wanted = view.page ?? Math.floor(listed.indexOf(chosen) / ON_SCREEN) + 1;
  const page = Math.min(Math.max(wanted, 1), last), start = (page - 1) * ON_SCREEN;
  const shown = [...listed.slice(start, start + size)];

  const { dot, rule } = document.activeElement.dataset;
  body.replaceChildren(...shown.map(each => row(each, each === chosen)));
  drawPlot(found, shown.includes(chosen) ? dotOf[chosen] : view.dot);
  section.querySelector(`[data-dot="${dot}"], [data-rule="${rule}"]`)?.focus({ preventScroll: true });
  section.classList.toggle("chosen", shown.includes(chosen));

  if (!isTyping) box.value = view.text ?? searchText(view);
  [sorter.value, chance.checked] = [view.sort, view.hidesChance];
  for (const button of section.querySelectorAll("th button")) {
    const way = button.value === "length" ? "ascending" : "descending";
    button.parentNode.ariaSort = button.value === view.sort ? way : null;
  }
  document.getElementById("count").value = countText(view, listed);
  document.getElementById("sides").replaceChildren(...shortcuts(view));

  const [previous, range, next] = pages.children;
  pages.hidden = last === 1;
  range.textContent = `${amount(start + 1)} to ${amount(start + shown.length)} of `
    + amount(listed.length) + (held.whole ? " on this page" : "");
  Object.assign(previous, { value: page - 1, disabled: page === 1 });
  Object.assign(next, { value: page + 1, disabled: page === last });

  // A part may lack an item that the whole result has, and the command can still look for it.
  const isAdded = view.unknown && view.text !== null;
  const asked = isAdded ? { ...view, has: [...view.has, view.unknown] } : view;
  const lines = held.options && (held.whole || !view.unknown) ? commands(asked) : [];
  const command = document.getElementById("command");
  command.hidden = !lines.length;
  command.lastChild.textContent = lines.join("\n");
}

function searchFor(text) {
  const search = parse(text), sides = SIDES.map(side => [side, search[side]]);
  go({ ...NO_SEARCH, ...(search.unknown ? { text } : Object.fromEntries(sides)) }, true);
}

function offer(names) {
  choices.replaceChildren(...names.map((name, at) => (
    element("li", { role: "option", id: `choice-${at}` }, name))));
  choices.hidden = !names.length;
  box.ariaExpanded = !choices.hidden;
  box.removeAttribute("aria-activedescendant");
}

function complete(name) {
  box.value = box.value.slice(0, parse(box.value).last) + name;
  searchFor(box.value);
  offer([]);
}

box.addEventListener("input", () => {
  searchFor(box.value);
  const term = box.value.slice(parse(box.value).last).trim();
  const names = term ? completions(term, 8) : [];
  offer(names.length === 1 && names[0] === term ? [] : names);
});
box.addEventListener("keydown", event => {
  const options = [...choices.children], at = options.findIndex(each => each.ariaSelected === "true");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && options.length) {
    const next = options.at(at < 0 && step < 0 ? -1 : (at + step) % options.length);
    options.forEach(each => { each.ariaSelected = each === next; });
    box.setAttribute("aria-activedescendant", next.id);
  } else if (event.key === "Enter") {
    if (at >= 0) complete(options[at].textContent);
    offer([]);
    isTyping = false;
  } else if (event.key === "Escape" && options.length) {
    offer([]);
  } else {
    return;
  }
  event.preventDefault();
});
box.addEventListener("blur", () => offer([]));
choices.addEventListener("mousedown", event => {
  event.preventDefault();
  if (event.target.role === "option") complete(event.target.textContent);
});

function showTop() {
  if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
}

function sortBy(sort) {
  go({ sort, page: 1, rule: null });
  showTop();
}

sorter.addEventListener("change", () => sortBy(sorter.value));
chance.addEventListener("change", () => go({ ...AFRESH, chance: chance.checked ? "hide" : null }));
section.querySelector("thead").addEventListener("click", ({ target }) => {
  if (target.value) sortBy(target.value);
});
pages.addEventListener("click", ({ target }) => {
  if (target.value) go({ page: target.value });
  showTop();
});

function choose(target) {
  const { dot, rule } = target.closest("[data-dot], [data-rule]")?.dataset ?? {};
  if (dot) {
    go({ ...AFRESH, dot: address().get("dot") === dot ? null : dot });
    showTop();
  } else if (rule) {
    go({ rule: address().get("rule") === rule ? null : rule });
  }
}

for (const part of [plot, body]) {
  part.addEventListener("click", ({ target }) => {
    if (getSelection().isCollapsed || part === plot) choose(target);
  });
  part.addEventListener("keydown", event => {
    const { key, target } = event, isNext = /Arrow(Down|Right)/.test(key);
    if (key === "Enter" || key === " ") choose(target);
    else if (key.startsWith("Arrow")) target[isNext ? "nextSibling" : "previousSibling"]?.focus();
    else return;
    event.preventDefault();
  });
}

function follow() {
  isTyping = false;
  offer([]);
  draw();
}

// A link in the answer leads down to its rule.
document.getElementById("answer").addEventListener("click", event => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  history.pushState(null, "", link.getAttribute("href"));
  follow();
  section.scrollIntoView();
  (body.querySelector("[aria-current=true]") ?? body.firstChild)?.focus();
});
addEventListener("hashchange", follow);
addEventListener("pageshow", follow);
addEventListener("beforeprint", () => draw(ON_PAPER));
addEventListener("afterprint", () => draw());
follow();
if (location.hash.length > 1) section.scrollIntoView();
