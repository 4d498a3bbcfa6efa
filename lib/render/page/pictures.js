// Builds the page's figures from its data. Names go in as text nodes, never as markup.

function html(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const figure = (content, caption) => html("figure", "", content, html("figcaption", "", caption));
const count = (n) => n.toLocaleString("en-US");
const modeOf = (series) => (series.deterministic ? "on" : "off");
const deviceName = (id) => (id === "sim" ? "sim (simulated)" : id);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const WIDTH = 350, HEIGHT = 150, FLOOR = 120;

function chart(kind, ...marks) {
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: kind, role: "img" }, ...marks);
}

function bar(series, x, width, height, tip) {
  return svg("rect", { class: modeOf(series), x, width, y: FLOOR - height, height }, svg("title", {}, tip));
}

/** The position of a float32 among all of them. */
function rank(value) {
  const bits = new Int32Array(Float32Array.of(value).buffer)[0];
  return bits < 0 ? -(bits & 0x7fffffff) : bits;
}

function valuesFigure(pair) {
  const { exact, operation, runs } = pair[0];
  const all = pair.flatMap((series) => series.values.map((v) => ({ ...v, series, ulps: rank(v.value) - rank(exact) })));
  const shown = all.filter((v) => typeof v.value === "number");
  const reach = Math.max(2, ...shown.map((v) => Math.abs(v.ulps)));
  const step = (WIDTH / 2 - 20) / reach, width = Math.max(1.5, Math.min(7, step / 2.2));
  const bars = shown.map((v) =>
    bar(v.series, WIDTH / 2 + step * v.ulps - (v.series.deterministic ? 0 : width), width,
      Math.max(2, 108 * Math.sqrt(v.runs / runs)), `${v.value}: ${v.runs} of ${runs} runs`));
  const drawing = chart("values", svg("line", { x1: 10, x2: WIDTH - 10, y1: FLOOR, y2: FLOOR }), ...bars,
    label(10, FLOOR + 15, "start", `-${count(reach)} ULPs`), label(WIDTH / 2, FLOOR + 15, "middle", `exact: ${exact}`),
    label(WIDTH - 10, FLOOR + 15, "end", `+${count(reach)} ULPs`));
  const counts = pair.map((series) => `${series.distinct} with the mode ${modeOf(series)}`).join(", ");
  return figure(drawing, `Distinct results of ${operation}: ${counts}. A taller bar is more runs.`);
}

function spreadFigure(pair) {
  const bins = Math.max(4, ...pair.map((series) => series.picture.spread.length));
  const total = pair[0].picture.spread.reduce((a, b) => a + b), step = (WIDTH - 20) / bins;
  const marks = [svg("line", { x1: 10, x2: WIDTH - 10, y1: FLOOR, y2: FLOOR })];
  for (let bin = 0; bin < bins; bin++) {
    const x = 10 + step * (bin + 0.5), width = Math.min(16, step * 0.42);
    const name = bin < 2 ? `${bin}` : bin < 11 ? `${2 ** (bin - 1)}+` : `2^${bin - 1}`;
    if (bin % Math.ceil(bins / 8) === 0) marks.push(label(x, FLOOR + 15, "middle", name));
    for (const series of pair) {
      const n = series.picture.spread[bin] ?? 0;
      if (n > 0) marks.push(bar(series, x - (series.deterministic ? 0 : width), width, Math.max(2, (108 * n) / total), `${count(n)} of ${count(total)}`));
    }
  }
  marks.push(label(WIDTH / 2, FLOOR + 28, "middle", "ULPs between a sum's lowest and highest run"));
  const counts = pair.map((series) => `${count(total - series.picture.spread[0])} with the mode ${modeOf(series)}`).join(", ");
  return figure(chart("spread", ...marks), `Of ${count(total)} sums of ${pair[0].operation}, these varied: ${counts}.`);
}

function costFigure(pairs) {
  const step = Math.min(44, (HEIGHT - 6) / pairs.length), thickness = Math.min(14, step / 2.4);
  const time = (s) => (s < 1e-3 ? `${(s * 1e6).toFixed(1)} µs` : `${(s * 1e3).toFixed(2)} ms`);
  const marks = pairs.flatMap((pair, row) => {
    const longest = Math.max(...pair.map((series) => series.seconds)), top = 6 + row * step;
    return [label(0, top + thickness + 3, "start", pair[0].operation), ...pair.flatMap((series, k) => {
      const width = (170 * series.seconds) / longest, y = top + k * thickness;
      return [svg("rect", { class: modeOf(series), x: 62, y, width, height: thickness - 1 }),
        label(66 + width, y + thickness - 3, "start", time(series.seconds) + (series.cost ? `, ${series.cost.toFixed(2)}x` : ""))];
    })];
  });
  return figure(chart("cost", ...marks), "The mode's cost: the median time of a run, off in red and on in blue.");
}

function meshNote(mesh) {
  const reduced = mesh.reduced ? ` This is a reduced copy of the mesh, which has ${count(mesh.face_count)} faces and ${count(mesh.vertex_count)} vertices.` : "";
  return html("p", "note", "Drag to turn; click, then scroll, to zoom." + reduced);
}

function sampleCaption(series) {
  const { moved, segments } = series.picture, drawn = atob(segments).length / 24;
  const start = `Mode ${modeOf(series)}: ${count(moved)} of ${count(series.rows)} samples moved`;
  if (moved === 0) return `${start}. Blue dots are some of the samples.`;
  return `${start} between two runs. A red segment leads from each${drawn < moved ? ` of the first ${count(drawn)}` : ""} to where it went.`;
}

const MARK_COLOURS = {
  "boundary edges": "#e07b00", "non-manifold edges": "#c2189b", "flipped edges": "#6a35d4", "degenerate faces": "#111111",
  "duplicate faces": "#00928a", "unused vertices": "#7a4a1d", "starved faces": "#4f9a00", "faces that cross": "#e0112b",
  "pinched vertices": "#0b5fd6", "inward parts": "#8a8a00", "nested parts": "#5b6b7a", seams: "#00a3d9",
  slivers: "#a0527a",
};

function markSwitch(scene, name, { segments, thinned }) {
  const layer = scene.addLayer(segments, MARK_COLOURS[name]);
  const box = Object.assign(html("input", ""), { type: "checkbox", checked: true });
  box.onchange = () => {
    layer.shown = box.checked;
    scene.draw();
  };
  const node = html("label", "", box, name + (thinned ? " (some of them)" : ""));
  node.style.color = layer.colour;
  return node;
}

function devicePictures(input, device) {
  const mine = input.series.filter((series) => series.device === device);
  const pairs = [...new Set(mine.map((series) => series.operation))].map((name) => mine.filter((series) => series.operation === name));
  const parts = [];
  if (input.mesh) {
    const scene = new Scene(input.mesh);
    const switches = Object.entries(input.marks ?? {}).map(([name, marks]) => markSwitch(scene, name, marks));
    const samples = pairs.find((pair) => pair[0].picture?.points !== undefined);
    const views = samples?.map((series) => figure(scene.addView(series.picture), sampleCaption(series))) ?? [figure(scene.addView(), "")];
    scene.draw();
    parts.push(html("div", "row", ...views), html("p", "switches", ...switches), meshNote(input.mesh));
  }
  const charts = pairs.flatMap((pair) =>
    typeof pair[0].exact === "number" ? [valuesFigure(pair)] : pair[0].picture?.spread ? [spreadFigure(pair)] : []);
  return pairs.length === 0 ? parts : [...parts, html("div", "row", ...charts, costFigure(pairs))];
}

function auditSection(input) {
  const devices = [...new Set(input.series.map((series) => series.device))];
  const choice = html("select", "", ...devices.map((id) => new Option(deviceName(id), id)));
  choice.value = devices.find((id) => id !== "cpu") ?? "cpu";
  const body = html("div", "");
  choice.onchange = () => body.replaceChildren(...devicePictures(input, choice.value));
  choice.onchange();
  return html("section", "", html("h2", "", input.after ? "Pictures" : input.title, devices.length > 0 ? html("label", "", " on", choice) : ""), body);
}

const differenceTitle = (input) => html("h2", "", input.title + (input.run ? `, run ${input.run} against run 1` : ""));

function pixelSection(input) {
  const canvas = Object.assign(html("canvas", "pixels"), { width: input.width, height: input.height });
  const image = new ImageData(input.width, input.height), marks = { 254: [240, 170, 0], 255: [220, 30, 30] };
  Array.from(atob(input.pixels), (c) => c.charCodeAt(0)).forEach((value, i) =>
    image.data.set([...(marks[value] ?? Array(3).fill(110 + value / 2)), 255], 4 * i));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return html("section", "", differenceTitle(input),
    figure(canvas, "The first image. Grey is the same, amber differs within the tolerance, and red differs beyond it."));
}

function growthSection(input) {
  const { steps } = input, LEFT = 40, powers = steps.filter((s) => s.size > 0).map((s) => Math.log10(s.size));
  const low = powers.length ? Math.floor(Math.min(...powers)) : 0, high = Math.max(low + 1, Math.ceil(Math.max(...powers)));
  const x = (i) => LEFT + 6 + ((WIDTH - LEFT - 14) * i) / (steps.length - 1);
  const y = (size) => (size > 0 ? FLOOR - 16 - ((FLOOR - 26) * (Math.log10(size) - low)) / (high - low) : FLOOR);
  const dots = steps.map((s, i) => svg("circle", { class: s.kind, cx: x(i), cy: y(s.size), r: steps.length > 60 ? 1.2 : 3 },
    svg("title", {}, `${s.name}: ${s.kind}, ${s.size.toPrecision(3)}`)));
  const end = (name) => (name.length > 26 ? `…${name.slice(-25)}` : name);
  const drawing = chart("growth", svg("line", { x1: LEFT, x2: WIDTH - 4, y1: FLOOR, y2: FLOOR }),
    svg("polyline", { points: steps.map((s, i) => `${x(i)},${y(s.size)}`).join(" ") }), ...dots,
    label(LEFT - 4, FLOOR + 4, "end", "0"), ...[low, high].map((power) => label(LEFT - 4, y(10 ** power) + 4, "end", `1e${power}`)),
    label(LEFT, FLOOR + 17, "start", end(steps[0].name)), label(WIDTH - 4, FLOOR + 17, "end", end(steps.at(-1).name)));
  return html("section", "", differenceTitle(input),
    figure(drawing, "The largest difference in each file. Grey is the same data, amber is order or noise, and red is changed."));
}

function differenceSection(input) {
  if (input.pixels) return pixelSection(input);
  if (input.steps) return growthSection(input);
  const meshes = input.second ? [input.mesh, input.second] : [input.mesh];
  const scenes = meshes.map((mesh) => new Scene(mesh, meshes.filter((other) => other !== mesh)));
  const [first, second] = input.baseline ? ["Before", "After"] : ["The first mesh", "The second"];
  const captions = [`${first}. Grey is the same, amber differs within the tolerance, and red differs beyond it or has no partner.`, `${second}.`];
  const views = scenes.map((scene, k) => figure(Object.assign(scene, { turnsWith: scenes }).addView(), captions[k]));
  for (const scene of scenes) scene.draw();
  return html("section", "", differenceTitle(input), html("div", "row", ...views), meshNote(input.mesh));
}

function traceSection({ kernels, all }) {
  const start = Math.min(...kernels.map((k) => k.first)), end = Math.max(...kernels.map((k) => k.last));
  const LEFT = 400, RIGHT = 1050, STEP = 15, bottom = STEP * kernels.length;
  const x = (time) => LEFT + ((RIGHT - LEFT) * (time - start)) / (end - start || 1);
  const rows = kernels.map((k, row) => {
    const y = STEP * row, name = k.name.length > 62 ? `…${k.name.slice(-61)}` : k.name;
    const marks = k.replays.map((time) => svg("line", { x1: x(time), x2: x(time), y1: y + 2, y2: y + 13 }));
    if (k.found !== undefined) marks.push(svg("circle", { cx: x(k.found), cy: y + 7.5, r: 5 }));
    return svg("g", { class: k.verdict }, svg("title", {}, `${k.name}: ${k.verdict}; ${k.counts}`), label(LEFT - 10, y + 11, "end", name),
      svg("rect", { x: x(k.first) - 1, width: x(k.last) - x(k.first) + 2, y: y + 4, height: 7 }), ...marks);
  });
  const drawing = svg("svg", { viewBox: `0 0 ${RIGHT + 20} ${bottom + 22}`, class: "time-line", role: "img" }, ...rows,
    label(LEFT, bottom + 16, "start", `${start.toFixed(2)} s`), label(RIGHT, bottom + 16, "end", `${end.toFixed(2)} s`));
  const cut = all > kernels.length ? ` These are ${count(kernels.length)} of ${count(all)} kernels.` : "";
  return html("section", "", html("div", "scrolls", drawing), html("p", "note", "A bar runs from a kernel's first launch to its last, and a tick is a launch that was replayed. " +
    "Red varies, from the dot on; amber could not be replayed." + cut));
}

function stepsSection({ programs, edges, all }) {
  const LEFT = 170, STEP = 34, y = (row) => 12 + STEP * row;
  const arcs = edges.map(({ from, to, name, differs }) => {
    const x = LEFT - Math.min(LEFT - 4, 30 * Math.abs(to - from));
    return svg("path", { class: differs ? "differs" : "", d: `M${LEFT} ${y(from)}C${x} ${y(from)} ${x} ${y(to)} ${LEFT} ${y(to)}` }, svg("title", {}, name));
  });
  const rows = programs.map(({ command, role }, row) => {
    const read = [...new Set(edges.filter((edge) => edge.to === row && edge.name !== "starts").map((edge) => edge.name))].join(", ");
    return svg("g", { class: role }, svg("title", {}, command), svg("circle", { cx: LEFT, cy: y(row), r: 6 }),
      svg("text", { x: LEFT + 14, y: y(row) + 4, class: "command" }, command.slice(0, 120)),
      label(LEFT + 14, y(row) + 17, "start", read && `reads ${read.slice(0, 140)}`));
  });
  const drawing = svg("svg", { viewBox: `0 0 1070 ${y(programs.length)}`, class: "steps", role: "img" }, ...arcs, ...rows);
  return html("section", "", html("h2", "", "The steps"), html("div", "scrolls", drawing), html("p", "note",
    `${count(programs.length)} of ${count(all)} programs, in the order of their start. Red wrote other bytes from equal inputs, amber inherited a difference, and grey repeats.`));
}

for (const input of JSON.parse(document.getElementById("data").textContent)) {
  const section = input.programs ? stepsSection : input.kernels ? traceSection : input.series ? auditSection : differenceSection;
  (document.getElementById(`after-${input.after ?? 0}`) ?? document.querySelector("main")).append(section(input));
}
