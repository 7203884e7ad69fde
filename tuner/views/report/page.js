// Draws the charts that document.py describes, fits tables to the screen, and filters and opens trials.
// Users' text goes into the page as textContent alone.
"use strict";

const { charts, tips } = JSON.parse(document.getElementById("data").textContent);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const textOf = (element) => element.textContent.replaceAll("\u200b", "");
const headingsOf = (table) => all("th", table).map(textOf);
const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const PAGE = 25; // rows that a table of runs shows at first

// A trial's settings, or a word's meaning.

const dialog = document.querySelector("dialog");
dialog.addEventListener("click", (event) => event.target.matches("dialog, button") && dialog.close());

function tell(title, pairs) {
  dialog.querySelector("h3").textContent = title;
  dialog.querySelector("dl").replaceChildren(...pairs.flatMap(([name, value]) => [make("dt", name), make("dd", value)]));
  if (!dialog.open) dialog.showModal();
}

function openTrial(id) {
  const row = document.querySelector(`.runs tr[data-trial="${Number(id)}"]`);
  const [[, name], ...pairs] = headingsOf(row.closest("table")).map((heading, n) => [heading, textOf(row.cells[n])]);
  tell(name, pairs.filter(([, value]) => value));
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("td button")) openTrial(target.closest("tr").dataset.trial);
  if (target.matches("abbr")) tell("", [[target.textContent, target.title]]);
});

// The contents. A script follows their links, since MLflow's frame would open each in a new window.

document.querySelector("nav")?.append(...all("h2").map((heading, n) => {
  const onclick = (event) => {
    event.preventDefault();
    heading.nextElementSibling.open = true;
    heading.scrollIntoView();
  };
  return Object.assign(make("a", heading.textContent), { href: `#${heading.id ||= `part-${n}`}`, onclick });
}));

// The page does not hold its folder's path. It is still in that folder, and has not been sent to someone, if the
// folder's figures lie beside it. Then its own address completes the commands.

function complete(note) {
  if (location.protocol !== "file:") return;
  const folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
  const quoted = /^[\w@%+=:,./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", `'"'"'`)}'`;
  Object.assign(new Image(), { src: note.dataset.beside }).addEventListener("load", () => {
    for (const each of all(".command")) each.textContent = each.textContent.split(` ${note.dataset.place}`).join(` ${quoted}`);
    for (const link of all("#listing")) link.href = link.textContent;
    note.hidden = true;
  });
}

all("[data-beside]").forEach(complete);

// Charts.

const drawn = {}; // the tab that each place shows

function draw(name, tab = drawn[name] ?? 0) {
  drawn[name] = tab;
  const plot = document.querySelector(`#${name} .plot`);
  const colour = (variable) => getComputedStyle(document.body).getPropertyValue(variable);
  const themed = (key, value) => (key === "color" && value === "ink" ? colour("--ink") : value);
  const { data, layout, height } = JSON.parse(JSON.stringify(charts[name][tab]), themed);
  const shown = new Set(all("#trials tbody tr:not([hidden])").map((row) => Number(row.dataset.trial)));
  const traces = data.filter((trace) => !("curveOf" in trace) || shown.has(trace.curveOf));
  for (const trace of traces) {
    trace.showlegend = "name" in trace;
    if (trace.mode?.includes("text")) {
      Object.assign(trace, { textposition: trace.marker.symbol === "circle" ? "bottom right" : "top left", cliponaxis: false });
    }
    if ("curveOf" in trace) {
      const hovertemplate = "%{meta}<br>%{y:.3f} after %{x:,} examples<extra></extra>";
      Object.assign(trace, { meta: tips[trace.curveOf], hoverinfo: undefined, hovertemplate });
    }
  }
  const names = traces.filter((trace) => trace.showlegend).map((trace) => trace.name.length);
  const across = Math.max(1, Math.floor(plot.clientWidth / (60 + 7 * Math.max(0, ...names))));
  const axis = { automargin: true, gridcolor: colour("--rule"), zeroline: false, fixedrange: plot.clientWidth < 450 };
  const line = new RegExp(`\\S.{0,${Math.max(12, Math.floor(plot.clientWidth / 8) - 18)}}(?= |$)|\\S+`, "g");
  const title = layout.xaxis.title.text?.match(line) ?? []; // Plotly would cut one that is wider than the chart
  if (plot.clientWidth < 330) layout.yaxis.ticktext &&= layout.yaxis.ticktext.map((text) => text.replace(/(?<=\S{6}) (?=→)| (?=\(at )/g, "<br>"));
  Plotly.react(plot, traces, {
    ...layout,
    xaxis: { ...axis, ...layout.xaxis, title: { text: title.join("<br>"), standoff: 6 } },
    yaxis: { ...axis, ...layout.yaxis },
    width: plot.clientWidth,
    height: height + 20 * (Math.ceil(names.length / across) + title.length - 1),
    margin: { l: 10, r: traces.some((trace) => trace.mode?.includes("text")) ? 44 : 14, t: 14, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12, color: colour("--ink") },
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", xref: "container", x: 0, maxheight: 0.5 },
    hovermode: "closest",
    hoverlabel: { align: "left", bgcolor: colour("--box"), font: { color: colour("--ink") } },
    uniformtext: { minsize: 11, mode: "hide" },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
  }, { displayModeBar: false });
  all(`#${name} .tabs button`).forEach((button, n) => button.setAttribute("aria-pressed", n === tab));
  all(`#${name} figcaption > span`).forEach((caption, n) => { caption.hidden = n !== tab; });
}

function setUp(name) {
  const figure = document.getElementById(name);
  if (charts[name].length > 1) {
    const tabs = Object.assign(make("div"), { className: "tabs" });
    tabs.append(...charts[name].map(({ tab }, n) => Object.assign(make("button", tab), { onclick: () => draw(name, n) })));
    figure.prepend(tabs);
  }
  draw(name);
  figure.querySelector(".plot").on("plotly_click", ({ points: [point] }) => {
    const id = point.data.curveOf ?? point.customdata;
    if (Number.isInteger(id)) openTrial(id);
  });
}

// Tables.

function fit(table) {
  table.classList.remove("cards");
  if (table.offsetWidth <= table.parentElement.clientWidth) return;
  const headings = headingsOf(table);
  for (const cell of all("td:not([data-heading])", table)) cell.dataset.heading = headings[cell.cellIndex];
  table.classList.add("cards");
}

// A row matches if it meets every group of terms. Trials' names are one group, and so are the values of one setting.
// A term with a digit must match a whole cell, or width=16 would find width=160, and trial-1 trial-10.

const short = (key) => key.replace(/\.name$/, "").split(".").at(-1).replaceAll(" ", "_");
const same = (cell, value) => cell === value || (cell !== "" && Number(cell.replaceAll(",", "")) === Number(value.replaceAll(",", "")));
const nameOf = (cells) => cells[0].split(" on seed ")[0];

function matcher(query, headings, names) {
  const terms = query.toLowerCase().replace(/\btrial[\s-]*(?=\d)/g, "trial-").replace(/\s*=\s*/g, "=").split(/\s+|,(?!\d{3}\b)/);
  const groups = new Map();
  for (const term of terms.filter(Boolean)) {
    const [, key, value] = term.match(/^(.+?)=(.*)$/) ?? [];
    const column = headings.includes(key) ? headings.indexOf(key) : headings.map(short).indexOf(key && short(key));
    const [group, test] = names.has(term) || /^trial-\d+$/.test(term) ? [0, (cells) => nameOf(cells) === term]
      : column >= 0 ? [column, (cells) => !value || same(cells[column], value)]
      : [term, (cells) => cells.some((cell) => (/\d/.test(term) ? same(cell, term) : cell.includes(term)))];
    groups.set(group, [...groups.get(group) ?? [], test]);
  }
  return (cells) => [...groups.values()].every((tests) => tests.some((test) => test(cells)));
}

function page(table) {
  const filter = table.id === "trials" ? document.getElementById("filter") : null;
  const headings = headingsOf(table).map((heading) => heading.toLowerCase());
  const rows = all("tbody tr", table);
  const cells = rows.map((row) => [...row.cells].map((cell) => textOf(cell).toLowerCase()));
  const [count, more] = [make("span"), make("button", "Show more")];
  const foot = Object.assign(make("p"), { className: "quiet" });
  let most = PAGE;

  function show() {
    const query = filter?.value.trim() ?? "";
    const matches = matcher(query, headings, new Set(cells.map(nameOf)));
    const found = rows.filter((_, n) => matches(cells[n]));
    const shown = new Set(found.slice(0, most));
    for (const row of rows) row.hidden = !shown.has(row);
    count.textContent = `Showing ${shown.size} of ${found.length.toLocaleString("en")}${query ? " that match" : ""}. `;
    more.hidden = shown.size === found.length;
    foot.hidden = shown.size === rows.length;
    fit(table);
    if (filter && "curves" in drawn) draw("curves");
  }

  foot.append(count, more);
  table.parentElement.after(foot);
  more.addEventListener("click", () => { most *= 2; show(); });
  filter?.addEventListener("input", () => { most = PAGE; show(); });
  show();
}

function refresh() {
  all("table").forEach(fit);
  Object.keys(drawn).forEach((name) => draw(name));
}

all("table.runs").forEach(page);
all("table").forEach(fit);
Object.keys(charts).forEach(setUp);

let width = document.body.clientWidth;
new ResizeObserver(() => {
  if (width !== (width = document.body.clientWidth)) refresh();
}).observe(document.body);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
document.addEventListener("toggle", ({ target }) => all("table", target).forEach(fit), true);
