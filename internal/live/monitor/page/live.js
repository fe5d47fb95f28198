"use strict";
// Whatever the server says goes into the page as text, never as markup.

const PAUSE_MS = 300;
const PURPLE = "#57438a", RED = "#c0392b";
const byId = (id) => document.getElementById(id);
const whole = (n) => Math.round(n).toLocaleString("en");
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// From black through purple and orange to pale yellow. The last entry marks absent pixels.
const palette = new Uint32Array(Uint8Array.from({ length: 1024 }, (_, i) => {
  const stops = [[0, 0, 4], [87, 16, 110], [188, 55, 84], [249, 142, 9], [252, 255, 164]];
  const shade = i >> 2, channel = i & 3;
  if (channel === 3) return 255;
  if (shade === 255) return [176, 190, 200][channel];
  const at = shade / 254 * 4, low = Math.min(3, Math.floor(at));
  return stops[low][channel] + (at - low) * (stops[low + 1][channel] - stops[low][channel]);
}).buffer);

function paint(canvas, cols, rows, shadeAt) {
  const image = new ImageData(cols, rows), pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < pixels.length; i++) pixels[i] = palette[shadeAt(i)];
  Object.assign(canvas, { width: cols, height: rows }).getContext("2d").putImageData(image, 0, 0);
}

function showPicture(id, picture, note, unit) {
  const shades = atob(picture.shades), canvas = byId(id);
  paint(canvas, picture.cols, picture.rows, (i) => shades.charCodeAt(i));
  canvas.style.objectFit = picture.rows === 1 ? "fill" : "";
  canvas.style.imageRendering = picture.cols > canvas.clientWidth ? "auto" : "";
  byId(`${id}-note`).textContent = note;
  byId(`${id}-lo`).textContent = short(picture.lo);
  byId(`${id}-hi`).textContent = `${short(picture.hi)} ${unit}`;
}

function ticks(lo, hi) {
  const rough = (hi - lo) / 6, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(lo / step);
  return Array.from({ length: Math.floor(hi / step) - first + 1 }, (_, i) => (first + i) * step);
}

// Draws series of bars that start at lo and are width wide, on axes that end at hi.
function chart(canvas, { lo, hi, width, series, log, label }) {
  const w = canvas.clientWidth, h = canvas.clientHeight, scale = devicePixelRatio;
  const pen = Object.assign(canvas, { width: w * scale, height: h * scale }).getContext("2d");
  if (!(hi > lo)) return;
  pen.scale(scale, scale);
  pen.font = "12px system-ui, 'Liberation Sans', sans-serif";
  const left = 42, right = w - 14, top = 8, bottom = h - 34;
  const most = 1.08 * Math.max(1, ...series.flatMap((s) => s.values));
  const height = log ? (v) => Math.max(0, Math.log10(2 * v)) / Math.log10(3 * most) : (v) => v / most;
  const x = (v) => left + (v - lo) / (hi - lo) * (right - left), y = (v) => bottom - height(v) * (bottom - top);
  const decades = Array.from({ length: Math.floor(Math.log10(most)) + 1 }, (_, i) => 10 ** i);
  const write = (text, atX, atY, textAlign) => Object.assign(pen, { textAlign, fillStyle: "#566172" }).fillText(text, atX, atY);
  for (const v of log ? decades : ticks(0, most)) {
    Object.assign(pen, { fillStyle: "#e8ebef" }).fillRect(left, Math.round(y(v)), right - left, 1);
    write(compact(v), left - 6, y(v) + 4, "right");
  }
  for (const v of ticks(lo, hi)) {
    write((v + 0).toLocaleString("en"), x(v), bottom + 16, "center");
    pen.fillRect(Math.round(x(v)), bottom, 1, 4);
  }
  write(label, (left + right) / 2, h - 3, "center");
  for (const { values, colour, start = lo } of series) {
    pen.beginPath();
    pen.moveTo(x(start), bottom);
    values.forEach((v, i) => [i, i + 1].forEach((edge) => pen.lineTo(x(start + edge * width), y(v))));
    pen.lineTo(x(start + values.length * width), bottom);
    Object.assign(pen, { fillStyle: colour + "b0" }).fill();
  }
  Object.assign(pen, { fillStyle: "#566172" }).fillRect(left, bottom, right - left, 1);
}

function showPictures(p) {
  const less = p.subtracted ? ", less the pedestal" : "", gathered = whole(p.gathered), one = p.gathered === 1;
  byId("about").textContent = `${p.name}: ${p.rows}×${p.cols} ${p.detector.toUpperCase()} frames, ${p.activity}`;
  byId("file").textContent = p.file_name;
  showPicture("frame", p.frame, `number ${p.frame_number}${less}`, p.unit);
  showPicture("image", p.image, p.clusters ? (one ? "the centre of 1 cluster" : `the centres of all ${gathered} clusters`) :
    `the mean of ${gathered} sampled frame${one ? "" : "s"}${less}`, p.clusters ? "clusters" : p.unit);
  byId("spectrum-note").textContent = p.clusters ? "the sums of all clusters" : `the pixels of the sampled frames${less}`;
  const { lo, width, counts } = p.spectrum;
  chart(byId("spectrum"), { lo, hi: lo + width * counts.length, width, series: [{ values: counts, colour: PURPLE }], log: byId("log").checked, label: p.unit });
}

function showState(text, className) {
  Object.assign(byId("state"), { textContent: text, className });
}

function show(view) {
  if (view.acquiring) showState("Acquiring", "running");
  else showState(view.ports.some((port) => port.connected) ? "Waiting for frames" : "Waiting for the receiver", "");
  for (const [id, count] of Object.entries(view.counts)) {
    const field = byId(id);
    if (!field) continue;
    field.textContent = whole(count);
    field.classList.toggle("bad", count > 0 && field.classList.contains("loss"));
  }
  byId("rate").textContent = view.rate < 100 ? short(view.rate) : whole(view.rate);
  byId("latency").textContent = view.latency.max_ms ? `${short(view.latency.median_ms)} / ${short(view.latency.p99_ms)} ms` : "–";
  byId("loads").replaceChildren(...[...view.loads, { engine: "buffer", share: view.buffer }].flatMap(({ engine, share }) => [
    element("span", engine),
    Object.assign(element("meter", ""), { value: share, low: 0.75, high: 0.9, optimum: 0 }),
    element("output", `${whole(100 * share)}%`),
  ]));
  byId("ports").replaceChildren(...view.ports.map((port) =>
    element("li", `${port.address}: ${port.connected ? "connected" : "not connected"}, ${whole(port.payloads)} payloads`, port.connected ? "" : "bad")));
  byId("notices").replaceChildren(...(view.notices ?? []).map((notice) => {
    const item = element("li", notice.text);
    item.prepend(element("time", new Date(notice.time).toLocaleTimeString("en-GB")));
    return item;
  }));
  const width = view.history_step, start = -width * view.history.length;
  chart(byId("history"), {
    lo: -width * view.history_length, hi: 0, width, label: "seconds from now",
    series: [["processed", PURPLE], ["lost", RED]].map(([key, colour]) => ({ values: view.history.map((point) => point[key]), colour, start })),
  });
  if (view.pictures) showPictures(view.pictures);
}

async function poll() {
  const view = await fetch("view.json", { signal: AbortSignal.timeout(10000) }).then((answer) => answer.json()).catch(() => null);
  // A hidden tab gets no animation frames, and so asks for nothing.
  setTimeout(() => requestAnimationFrame(poll), PAUSE_MS);
  if (view) show(view);
  else showState("Sluice does not answer", "gone");
}

for (const key of document.querySelectorAll(".key canvas")) paint(key, 255, 1, (i) => i);
poll();
