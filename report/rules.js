// The rules that the page holds, and queries on them that agree with the `rules` verb.
"use strict";

// `cells` has each rule's consequent and then its antecedent, as places in `items`. The rules come
// in the order that breaks ties. `whole` is the size of the result if the page holds only a part,
// and `options` are the report's own filters, or null if no command can filter its rules further.
const held = JSON.parse(document.getElementById("held").textContent);
const { cells, lengths, counts, matches, significant } = held;

// `sides` says where an item can stand in a rule: "has", "then" or "both".
const items = held.items.map(([label, column, subject, value, count, sides]) => (
  { label, column, subject, value, count, sides }
));
const starts = new Uint32Array(lengths.length + 1);
lengths.forEach((length, rule) => { starts[rule + 1] = starts[rule] + length + 1; });

const consequentOf = rule => items[cells[starts[rule]]];
const antecedentOf = rule => cells.slice(starts[rule] + 1, starts[rule + 1]).map(at => items[at]);

// Higher is better. The formulas are those of model/measures.py, step for step, so ties agree.
const measures = {
  significant: rule => (significant[rule] ? 1 : 2 ** -100) * measures.wilson(rule),
  length: rule => -lengths[rule],
  count: rule => counts[rule],
  antecedent_count: rule => matches[rule],
  confidence: rule => counts[rule] / matches[rule],
  lift: rule => counts[rule] * held.rows / (matches[rule] * consequentOf(rule).count),
  wilson(rule) {
    const c = counts[rule], a = matches[rule], z = held.z;
    return c * c / (a * (c + z * z / 2 + z * Math.sqrt(c * (a - c) / a + z * z / 4)));
  },
};

const orders = new Map();
function ordered(sort) {
  if (!orders.has(sort)) {
    const scores = Float64Array.from(lengths, (_, rule) => measures[sort](rule));
    const rules = Uint32Array.from(lengths.keys());
    orders.set(sort, rules.sort((a, b) => scores[b] - scores[a] || a - b));
  }
  return orders.get(sort);
}

// A name is an item's label or a column. `item` may be on either side, and `then` is any of some.
function matching({ has, lacks, item, then, sort, hidesChance }) {
  const flags = names => Uint8Array.from(
    items, each => names.includes(each.label) || names.includes(each.column));
  const holds = (wanted, from, to) => {
    for (let at = from; at < to; at++) if (wanted[cells[at]]) return true;
    return false;
  };
  const [left, either] = [has, item].map(names => names.map(name => flags([name])));
  const [absent, right] = [lacks, then].map(flags);
  return ordered(sort).filter(rule => {
    const from = starts[rule], to = starts[rule + 1];
    return (significant[rule] || !hidesChance)
      && (!then.length || right[cells[from]])
      && left.every(wanted => holds(wanted, from + 1, to))
      && either.every(wanted => holds(wanted, from, to))
      && !(lacks.length && holds(absent, from + 1, to));
  });
}

// The verb has no option for either side, so such a search takes a command for each way to meet it.
function commands({ has, lacks, item, then, sort, hidesChance }) {
  const quoted = text => /^[\w.,=/+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  const option = (name, value) => `--${name}${value.startsWith("-") ? "=" : " "}${quoted(value)}`;
  const own = name => held.options.filter(([key]) => key === name).map(([, value]) => value);
  const both = (some, others) => (some.length && others.length
    ? some.filter(name => others.includes(name)) : [...some, ...others]);
  return [null, ...item].flatMap(last => {
    const wanted = [then, own("consequent"), last === null ? [] : [last]].filter(some => some.length);
    const consequents = wanted.reduce(both, []);
    if (wanted.length && !wanted.every(some => some.includes(consequents[0]))) return [];
    const options = [
      ...held.options.filter(([name]) => name !== "consequent"),
      ...[...has, ...item.filter(name => name !== last)].map(name => ["has", name]),
      ...lacks.map(name => ["lacks", name]),
      ...consequents.map(name => ["consequent", name]),
    ].map(pair => option(...pair));
    if (hidesChance && !own("significant").some(alpha => alpha <= held.alpha)) {
      options.push("--significant");
    }
    options.push("--sort", sort === "significant" ? "wilson" : sort);
    return [`rulevault rules STORE ${options.join(" ")}`];
  });
}
