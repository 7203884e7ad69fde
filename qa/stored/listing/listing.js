// Lists and filters the answers that `section` in __init__.py stores. Users' text goes into the page as text alone.
"use strict";

(() => {
  const data = JSON.parse(document.getElementById("answers-data").textContent);
  const root = document.getElementById("answers");
  const [form, status, list, more] = ["form", "[role=status]", ".found", "button"].map((name) => root.querySelector(name));
  const questions = data.questions.map(([passage, id, question, gold, span, given]) => ({ passage, id, question, gold, span, given }));
  const PAGE = 10; // questions shown at first
  const AROUND = 220; // characters of the passage on each side of the answer
  const OUTCOMES = ["right", "right to abstain", "partly right", "wrong span", "wrong to abstain", "wrong to answer"];
  let most = PAGE;

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function outcome({ gold, given }, model) {
    const [answer, f1] = given[model];
    if (f1 === 100) return answer ? "right" : "right to abstain";
    if (!gold.length) return "wrong to answer";
    return !answer ? "wrong to abstain" : f1 ? "partly right" : "wrong span";
  }

  function passage({ passage, span, given }, model) {
    const text = data.passages[passage];
    const [start, end] = span ?? Array(2).fill(Math.max(0, text.indexOf(given[model][0])));
    const stretch = (from, to) => [
      from > 0 ? "… " : "", text.slice(from, start), span ? element("mark", "", text.slice(start, end)) : "",
      text.slice(end, to), to < text.length ? " … " : "",
    ];
    const [from, to] = [text.lastIndexOf(" ", start - AROUND) + 1, text.indexOf(" ", end + AROUND)];
    const part = [start > AROUND ? from : 0, to < 0 ? end + 2 * AROUND : to];
    const shown = element("p", "quiet", ...stretch(...part));
    const whole = element("button", "", "Whole passage");
    whole.onclick = () => shown.replaceChildren(...stretch(0, text.length));
    if (part[0] > 0 || part[1] < text.length) shown.append(whole);
    return shown;
  }

  function card(each, model) {
    const answers = each.given.map(([answer, f1], n) => element(
      "p", "", `${data.models[n]}: `, element("i", "", answer || "(no answer)"),
      element("span", "quiet", ` · ${outcome(each, n)}${f1 % 100 ? `, ${f1} F1` : ""}`),
    ));
    return element(
      "div", outcome(each, model).startsWith("right") ? "example right" : "example",
      element("p", "", element("b", "", each.question), element("span", "quiet", ` ${each.id}`)),
      passage(each, model),
      element("p", "", "Expected: ", element("i", "", each.gold.join(" / ") || "(no answer)")),
      ...answers,
    );
  }

  function show() {
    const [model, wanted, rival] = [Number(form.model.value), form.outcome.value, form.rival.value];
    const words = form.words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = questions.filter((each) => {
      const text = [each.id, each.question, ...each.gold, ...each.given.map(([answer]) => answer)].join(" ").toLowerCase();
      const is = outcome(each, model);
      return (!wanted || is === wanted || (wanted === "wrong" && !is.startsWith("right")))
        && (!rival || each.given[rival][0] !== each.given[model][0])
        && words.every((word) => text.includes(word));
    });
    const [matching, listed, asked] = [found.length, questions.length, data.of].map((count) => count.toLocaleString("en"));
    status.textContent = `${matching} of ${listed} questions match. They are shuffled, and the expected answer is marked.`
      + (questions.length < data.of ? ` To keep this page small, it has only a sample of the ${asked} questions.` : "");
    list.replaceChildren(...found.slice(0, most).map((each) => card(each, model)));
    more.hidden = found.length <= most;
  }

  const models = () => data.models.map((name, n) => new Option(name, n));
  form.model.append(...models());
  form.rival.append(new Option("(no other model)", ""), ...models());
  form.outcome.append(new Option("any", ""), new Option("not wholly right", "wrong"), ...OUTCOMES.map((name) => new Option(name)));
  form.model.parentElement.hidden = form.rival.parentElement.hidden = data.models.length < 2;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => { most = PAGE; show(); });
  more.addEventListener("click", () => { most *= 2; show(); });
  show();
})();
