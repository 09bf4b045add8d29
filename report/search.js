// Reads a search by whole items, from typed text or from the address, and writes it back as both.

const SIDES = ["item", "has", "lacks", "then"];
const ARROW = /^(?:->|=>|→)/;
const JOINER = /^(?:\s|&|,|(?:and|if)\s)/i;
const FIGURES = /^(?:chance\?|[(?\d])/i;  // which follow a rule on a screen or in an export

const plain = text => text.normalize("NFC").toLowerCase().replace(/\s+/g, " ").replaceAll("\\&", "&");
const itemNamed = new Map(items.map(item => [item.label, item]));
const columns = new Set(items.map(item => item.column).filter(Boolean));
const isName = name => itemNamed.has(name) || columns.has(name);

// What may be typed for a name. A later kind of spelling gives way to an earlier one.
const spellings = new Map();
for (const kind of [
  [...items.map(item => [item.label, item.label]), ...[...columns].map(name => [name, name])],
  items.map(item => [item.subject + item.value, item.label]),
  items.map(item => [item.value, item.label]),
]) {
  const found = new Map();
  for (const [text, name] of kind) {
    const key = plain(text).trim();
    if (!spellings.has(key)) (found.get(key) ?? found.set(key, []).get(key)).push(name);
  }
  found.forEach((names, key) => spellings.set(key, names));
}

// The longest start of the text that ends at a word's end and spells something.
function leadingName(text) {
  const ends = [...text.matchAll(/\s|&|,|->|=>|→|$/g)].map(match => match.index).reverse();
  for (const end of ends.filter(Boolean)) {
    const typed = text.slice(0, end);
    const names = isName(typed) ? [typed] : spellings.get(plain(typed));
    if (names) return { names, end };
  }
  return null;
}

// `unknown` is the text from the first thing that names nothing, or that could mean several things.
// `last` is where the final term starts, for completion.
function parse(text) {
  const search = { item: [], has: [], lacks: [], then: [], unknown: "", last: text.length };
  let at = 0, side = "item", negated = false;
  while (at < text.length) {
    const rest = text.slice(at), found = /^\s/.test(rest) ? null : leadingName(rest);
    const skipped = !found && (rest.match(ARROW) ?? rest.match(JOINER) ?? rest.match(/^not\s/i));
    if (search.then.length && !/[&,]\s*$/.test(text.slice(0, at)) && FIGURES.test(rest)) break;
    if (skipped) {
      if (ARROW.test(rest)) {
        search.has.push(...search.item.splice(0));
        side = "then";
      }
      negated ||= /^not/i.test(rest);
      at += skipped[0].length;
      if (skipped[0].trim()) search.last = text.length;
      continue;
    }
    let names = found?.names ?? [];
    if (side === "then") names = names.filter(name => itemNamed.has(name));
    if (names.length > 1 && side === "then") {
      names = names.filter(name => itemNamed.get(name).sides !== "has");
    }
    if (names.length !== 1 || (negated && side === "then")) {
      // With nothing but a space between them, the last name may be the start of a longer one.
      if (search.last === text.length) search.last = at;
      search.unknown = text.slice(search.last).trim();
      break;
    }
    search[negated ? "lacks" : side].push(names[0]);
    [search.last, negated] = [at, false];
    at += found.end;
  }
  return settled(search);
}

// Moves each `item` that can stand on only one side to that side.
function settled(search) {
  for (const name of search.item.splice(0)) {
    const sides = itemNamed.get(name)?.sides ?? "has";
    search[sides === "both" ? "item" : sides].push(name);
  }
  return search;
}

function searchText({ item, has, lacks, then }) {
  const left = [...item, ...has, ...lacks.map(name => `not ${name}`)].join(" & ");
  const needsArrow = then.length || has.some(name => itemNamed.get(name)?.sides === "both");
  return (needsArrow ? `${left} -> ${then.join(", ")}` : left).trim();
}

function searchOf(address) {
  if (address.has("text")) return parse(address.get("text"));
  const search = { unknown: "" };
  for (const side of SIDES) {
    search[side] = address.getAll(side).map(typed => {
      const names = isName(typed) ? [typed] : spellings.get(plain(typed)) ?? [];
      if (names.length === 1) return names[0];
      search.unknown ||= typed;
      return typed;
    });
  }
  return settled(search);
}

// Names with a word that starts as the text does, those that spell it whole first.
function completions(text, most) {
  const typed = plain(text).trim(), whole = spellings.get(typed) ?? [];
  const start = new RegExp(
    `(?:^|[^\\p{L}\\p{N}])${typed.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}`, "u");
  const names = [...spellings].filter(([key]) => start.test(key)).flatMap(([, each]) => each);
  return [...new Set([...whole, ...names])].slice(0, most);
}
