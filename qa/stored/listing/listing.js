// Lists and filters the answers that `page` in __init__.py stores. Users' text goes into the page as text alone.
"use strict";

(() => {
  const data = JSON.parse(document.getElementById("answers-data").textContent);
  const root = document.getElementById("answers");
  const [form, status, list, more] = ["form", "[role=status]", ".found", "button"].map((name) => root.querySelector(name));
  const questions = data.questions.map(([passage, id, question, gold, span, given]) => ({ passage, id, question, gold, span, given }));
  const PAGE = 10; // questions shown at first
  const AROUND = 220; // characters of the passage on each side of the answer
  let most = PAGE;

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  // Only the text of a model's answer is stored, so this finds it: as whole words, unless the passage has none such.
  function placesOf(answer, text) {
    const literal = answer.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const find = (pattern) => [...text.matchAll(new RegExp(pattern, "gu"))].map(({ index }) => [index, index + answer.length]);
    const whole = find(`(?<![\\p{L}\\p{N}])${literal}(?![\\p{L}\\p{N}])`);
    return whole.length ? whole : find(literal);
  }

  function passage({ passage, span, given }, model) {
    const [text, [answer, outcome]] = [data.passages[passage], given[model]];
    const wrong = answer && outcome !== "right" ? placesOf(answer, text) : [];
    const distance = ([start]) => Math.abs(start - (span?.[0] ?? 0));
    const needed = [...span ?? [], ...wrong.toSorted((a, b) => distance(a) - distance(b))[0] ?? []];
    const [start, end] = needed.length ? [Math.min(...needed), Math.max(...needed)] : [0, 0];

    function stretch(from, to) {
      const cuts = [...new Set([from, to, ...span ?? [], ...wrong.flat()])].filter((at) => from <= at && at <= to).sort((a, b) => a - b);
      const pieces = cuts.slice(0, -1).map((at, n) => {
        const holds = (place) => place && place[0] <= at && at < place[1];
        const piece = wrong.some(holds) ? element("u", "", text.slice(at, cuts[n + 1])) : text.slice(at, cuts[n + 1]);
        return holds(span) ? element("mark", "", piece) : piece;
      });
      return [from > 0 ? "… " : "", ...pieces, to < text.length ? " … " : ""];
    }

    const [from, to] = [text.lastIndexOf(" ", start - AROUND) + 1, text.indexOf(" ", end + AROUND)];
    const part = [start > AROUND ? from : 0, to < 0 ? end + 2 * AROUND : to];
    const shown = element("p", "quiet", ...stretch(...part));
    const whole = element("button", "", "Whole passage");
    whole.onclick = () => shown.replaceChildren(...stretch(0, text.length));
    if (part[0] > 0 || part[1] < text.length) shown.append(whole);
    return shown;
  }

  function card(each, model) {
    const quoted = (answer) => (answer ? element("q", "", answer) : element("i", "", "no answer"));
    const gold = each.gold.length ? each.gold.flatMap((answer) => [" or ", quoted(answer)]).slice(1) : [quoted("")];
    const answers = each.given.map(([answer, outcome, f1], n) => element(
      "p", "", `${data.models[n]}: `, quoted(answer), element("span", "quiet", ` · ${outcome}${f1 % 100 ? `, ${f1} F1` : ""}`),
    ));
    return element(
      "div", each.given[model][1].startsWith("right") ? "example right" : "example",
      element("p", "", element("b", "", each.question), element("span", "quiet", ` ${each.id}`)),
      passage(each, model),
      element("p", "gold", each.gold.length > 1 ? "Any one of these is right: " : "Right: ", ...gold),
      ...answers,
    );
  }

  function show() {
    const [model, wanted, rival] = [Number(form.model.value), form.outcome.value, form.rival.value];
    const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = questions.filter((each) => {
      const text = [each.id, each.question, ...each.gold, ...each.given.map(([answer]) => answer)].join(" ").toLowerCase();
      const is = each.given[model][1];
      return (!wanted || is === wanted || (wanted === "wrong" && !is.startsWith("right")))
        && (!rival || each.given[rival][0] !== each.given[model][0])
        && words.every((word) => text.includes(word));
    });
    const [matching, listed] = [found.length, questions.length].map((count) => count.toLocaleString("en"));
    status.textContent = `${matching} of ${listed} questions match. They are shuffled.`;
    list.replaceChildren(...found.slice(0, most).map((each) => card(each, model)));
    more.hidden = found.length <= most;
  }

  const models = () => data.models.map((name, n) => new Option(name, n));
  form.model.append(...models());
  form.rival.append(new Option("(no other model)", ""), ...models());
  form.outcome.append(new Option("any", ""), new Option("not wholly right", "wrong"), ...data.outcomes.map((name) => new Option(name)));
  form.model.parentElement.hidden = form.rival.parentElement.hidden = data.models.length < 2;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => { most = PAGE; show(); });
  more.addEventListener("click", () => { most *= 2; show(); });
  show();
})();
