// Confidence against count. Rules fall into the cells of a grid, so that no dot hides another.

const plot = document.getElementById("plot");
const ACROSS = 22, UP = 14, STEP = 14, LEFT = 52, TOP = 12;
const extreme = (pick, measure) => lengths.reduce(
  (best, _, rule) => pick(best, measure(rule)), measure(0));
const fewest = extreme(Math.min, measures.count);
const most = Math.max(extreme(Math.max, measures.count), 2 * fewest);
const weakest = Math.min(Math.floor(10 * extreme(Math.min, measures.confidence)) / 10, 0.9);

const across = count => ACROSS * Math.log(count / fewest) / Math.log(most / fewest);
const up = confidence => UP * (confidence - weakest) / (1 - weakest);
const dotOf = Uint16Array.from(lengths, (_, rule) => (
  Math.round(across(counts[rule])) * (UP + 1) + Math.round(up(measures.confidence(rule)))
));
const xOf = place => LEFT + STEP * place, yOf = place => TOP + STEP * (UP - place);

function shape(name, attributes, ...children) {
  const element = document.createElementNS(plot.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function axes() {
  const parts = [], steps = most / fewest > 300 ? [1] : [1, 2, 5];
  for (let power = 1; power <= most; power *= 10) {
    for (const count of steps.map(step => step * power).filter(n => n >= fewest && n <= most)) {
      const x = xOf(across(count));
      parts.push(shape("line", { x1: x, x2: x, y1: yOf(UP), y2: yOf(0) }),
        shape("text", { x, y: yOf(0) + 18, "text-anchor": "middle" },
          count.toLocaleString("en", { notation: "compact" })));
    }
  }
  const stride = weakest < 0.5 ? 20 : weakest < 0.8 ? 10 : 5;
  for (let share = 100; share >= Math.round(100 * weakest); share -= stride) {
    const y = yOf(up(share / 100));
    parts.push(shape("line", { x1: xOf(0), x2: xOf(ACROSS), y1: y, y2: y }),
      shape("text", { x: LEFT - 10, y, "text-anchor": "end" }, `${share}%`));
  }
  const middle = { "text-anchor": "middle" };
  return [...parts,
    shape("text", { x: xOf(ACROSS / 2), y: yOf(0) + 35, ...middle }, "Times that a rule is right"),
    shape("text", { transform: `translate(6 ${yOf(UP / 2)}) rotate(-90)`, ...middle }, "Confidence")];
}

// One dot is in the tab order, and the arrow keys reach the others.
function drawPlot(rules, ringed) {
  const sizes = new Uint32Array((ACROSS + 1) * (UP + 1)), real = sizes.slice();
  for (const rule of rules) {
    sizes[dotOf[rule]]++;
    real[dotOf[rule]] += significant[rule];
  }
  const scale = Math.log(Math.max(...sizes, 10));
  const dots = [...sizes.keys()].filter(dot => sizes[dot]).map((dot, at) => {
    const centre = { cx: xOf(Math.floor(dot / (UP + 1))), cy: yOf(dot % (UP + 1)) };
    const label = `${many(sizes[dot], "rule")}, ${amount(real[dot])} beyond chance`;
    return shape("g", {
      "data-dot": dot, role: "button", "aria-label": label, "aria-pressed": dot === ringed,
      tabindex: (sizes[ringed] ? dot === ringed : !at) ? 0 : -1, class: real[dot] ? "real" : "",
    },
    shape("title", {}, label),
    shape("circle", { ...centre, r: 8, class: "ring" }),
    shape("circle", { ...centre, r: 3 + 3.5 * Math.log(sizes[dot]) / scale }));
  });
  plot.setAttribute("viewBox", `0 0 ${xOf(ACROSS) + 16} ${yOf(0) + 44}`);
  plot.replaceChildren(...axes(), ...dots);
}
