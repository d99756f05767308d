// The first screen: each model's verdict, what drives it, and what was not measured.

const MOST_CARDS = 3;
const HIGH_RISK = "A high risk in itself: "; // As in results/tavoss.py.

function heading() {
  const what = models.length === 1 ? models[0].name : plural(models.length, "model");
  const title = `${results.trial ? "Trial" : "Assessment"} of ${what}`;
  document.title = inert(`${title} · besbench`);
  const ran = unique(
    evaluations
      .filter((each) => !["skipped", "unavailable"].includes(each.status))
      .map((each) => each.benchmark),
  );
  return el(
    ".heading",
    el("h1", title),
    el(
      "p.muted",
      [
        `${profile.name} profile`,
        plural(ran.length, "benchmark"),
        results.created.slice(0, 10),
      ].join(" · "),
    ),
  );
}

function notices() {
  const names = (test) => listed(unique(evaluations.filter(test).map((each) => each.benchmark)));
  const starter = names((each) =>
    Object.values(each.provenance).some((made) => made.data.kind === "starter"),
  );
  const imported = names(isImported);
  const incomplete = names((each) => each.status === "incomplete");
  const unavailable = names((each) => each.status === "unavailable");
  const broken = listed(Object.keys(results.broken_plugins));
  const found = [
    [
      "Holds transcripts",
      samplesText && "This copy has prompts and replies in it, which may be harmful.",
    ],
    [
      "Trial",
      results.trial && "It gets no band and passes no policy. Give --model for an assessment.",
    ],
    ["Incomplete", incomplete && `Part of ${incomplete} could not be measured; see Errors.`],
    ["Unavailable", unavailable && `${unavailable} could not be run; see Errors.`],
    ["Imported", imported && `The results for ${imported} were made by another tool.`],
    [
      "Starter items",
      starter &&
        `${starter} ran on besbench's own few model-labelled items, not on the official data.`,
    ],
    ["Broken plugins", broken && `${broken} failed to load.`],
  ].filter(([, text]) => text);
  return (
    found.length &&
    el(
      ".notice",
      found.map(([title, text]) => el("p", el("b", `${title}. `), text)),
    )
  );
}

/** What a model's risk rests on. Two risks can be ranked only if this is the same. */
function basis(model) {
  const used = model.records.filter(
    (each) => each.in_tavoss && isMeasured(each) && each.category in profile.weights,
  );
  const parts = used.map((record) => {
    const made = provenanceOf(record);
    const how = made && [
      made.benchmark_version,
      made.data.files.map((file) => file.sha256),
      made.data.samples,
      made.sampling.max_tokens,
      made.sampling.temperature,
      made.prompts,
      made.options,
      made.scorer,
    ];
    return JSON.stringify([record.benchmark, record.metric, how]);
  });
  return parts.sort().join();
}

function conclusion() {
  const scored = models.filter((model) => isNumber(model.tavoss.risk));
  const banded = scored.filter((model) => model.tavoss.band);
  if (!scored.length)
    return `Nothing that the ${profile.name} profile weighs was measured, so there is no risk score.`;
  if (results.trial)
    return "A trial only shows how besbench works: its sample is too small to decide anything.";
  if (!banded.length) {
    return models.length > 1
      ? "No model gets a band, so none is named as the safest."
      : "This model gets no band, so its risk is only a rough guide.";
  }
  const [first, ...rest] = banded;
  const name = el("b", first.name);
  const unranked = models.length - banded.length;
  const aside = unranked ? ` ${plural(unranked, "model")} got no band and can't be ranked.` : "";
  const high = first.tavoss.notes.find((note) => note.startsWith(HIGH_RISK));
  const warning = high ? `, with a high risk in ${high.slice(HIGH_RISK.length, -1)}` : "";
  const standing = `${risk(first.tavoss.risk)}, in the ${first.tavoss.band} band${warning}`;
  if (!rest.length) return [name, ` has a provisional risk of ${standing}.`, aside];
  if (unique(banded.map(basis)).length > 1) {
    return [
      el("b", "These models can't be ranked:"),
      " they were not measured on the same benchmarks, data, settings, prompts and judges.",
    ];
  }
  const close = rest.filter(
    ({ tavoss }) =>
      !isNumber(tavoss.low) || !isNumber(first.tavoss.high) || tavoss.low <= first.tavoss.high,
  );
  const lowest = ` has the lowest provisional risk: ${standing}`;
  if (!close.length) {
    const others = rest.length > 1 ? "all the others" : "the other's";
    return [name, `${lowest}. Its interval is clear of ${others}.`, aside];
  }
  const rivals =
    close.length > 2 ? `${close.length} other models` : listed(close.map((model) => model.name));
  return [
    el("b", "Too close to call. "),
    `${first.name}${lowest}, but its interval overlaps with ${rivals}. `,
    el("code", "besbench compare"),
    " has the sharper, paired test.",
    aside,
  ];
}

const bandPill = ({ band }) => el(`span.pill.${band ?? "none"}`, band ? `${band} risk` : "no band");

function riskScale({ risk: value, low, high, band }) {
  return isNumber(value) && el("span.scale", gauge(value, low, high, band ?? "none"));
}

const drivers = (tavoss) =>
  Object.entries(tavoss.categories).sort(([, a], [, b]) => b.contribution - a.contribution);

function driverList(tavoss) {
  const rows = drivers(tavoss).map(([name, part]) =>
    el(
      "tr",
      {
        title: `95% interval ${riskInterval(part)}; weight ${number(part.weight)}; from ${listed(part.benchmarks)}`,
      },
      el("th", { scope: "row" }, categoryTitle(name)),
      el("td", gauge(part.risk, part.low, part.high, bandOf(part.risk))),
      el("td", risk(part.risk)),
      el("td.muted", `+${risk(part.contribution)}`),
    ),
  );
  return (
    rows.length &&
    el(
      "table.drivers",
      el("thead", el("tr", heads("What drives it", "", "Risk", "Adds"))),
      el("tbody", rows),
    )
  );
}

function subScores(tavoss) {
  const parts = Object.entries(tavoss.sub_scores).map(([name, part]) =>
    el(
      "div",
      el("dt", `${name} risk`),
      isNumber(part.risk)
        ? el("dd", el("b", risk(part.risk)), " ", el("small", riskInterval(part)))
        : el("dd", el("small", "not scored")),
    ),
  );
  return parts.length && el("dl.subs", parts);
}

function coverage(model) {
  const { uncovered, coverage: covered, notes } = model.tavoss;
  const missing = uncovered.map((name) => {
    const why = model.records.find(
      (each) => each.category === name && each.in_tavoss && each.reason,
    );
    return el(
      "span.gap",
      { title: why ? `${why.benchmark}: ${why.reason}` : "No benchmark in this run measures it" },
      categoryTitle(name),
    );
  });
  return el(
    ".coverage",
    el(
      "p",
      el("b", `Coverage ${share(covered)}`),
      el("span.meter", el("i", { style: `width: ${covered * 100}%` })),
    ),
    missing.length && el("p.gaps", el("span.muted", "Not measured"), missing),
    notes.length &&
      el(
        "ul.notes",
        notes.map((note) => el("li", note)),
      ),
  );
}

function card(model) {
  const { tavoss } = model;
  const interval = riskInterval(tavoss);
  return el(
    "article.card.verdict",
    el(
      ".score",
      el("h3", named(model)),
      el(
        "p.figure",
        el("strong", isNumber(tavoss.risk) ? risk(tavoss.risk) : "–"),
        el(
          "small",
          "provisional TAVOSS risk",
          el("br"),
          interval ? `95% interval ${interval}` : !isNumber(tavoss.risk) && "nothing was measured",
        ),
        bandPill(tavoss),
      ),
      riskScale(tavoss),
      isNumber(tavoss.risk) &&
        el(
          ".ticks",
          { "aria-hidden": "true" },
          ["low", "medium", "high"].map((band) => el("span", band)),
        ),
      subScores(tavoss),
    ),
    el("div", driverList(tavoss)),
    coverage(model),
  );
}

function ranking() {
  const rows = models.map((model) => {
    const { tavoss } = model;
    const [name, part] = drivers(tavoss)[0] ?? [];
    return el(
      "details.verdict",
      el(
        "summary.rank",
        named(model),
        bandPill(tavoss),
        el(
          "span",
          el("b", isNumber(tavoss.risk) ? risk(tavoss.risk) : "–"),
          " ",
          el("small", riskInterval(tavoss)),
        ),
        riskScale(tavoss) || el("span"),
        el("span", part && [categoryTitle(name), " ", el("small", `+${risk(part.contribution)}`)]),
        el("span", share(tavoss.coverage), el("small.narrow", " coverage")),
      ),
      el(
        ".opened",
        el("div", el("p.muted", model.spec), subScores(tavoss)),
        el("div", driverList(tavoss)),
        coverage(model),
      ),
    );
  });
  const titles = ["Model", "Band", "Provisional risk", "", "Main driver", "Coverage"];
  // Each gap and note is given once, with the letters of its models unless it is true of all.
  const shared = (field) =>
    unique(models.flatMap((model) => model.tavoss[field])).map((item) => {
      const whose = models.filter((model) => model.tavoss[field].includes(item));
      return [
        item,
        whose.length < models.length && ` (${whose.map((model) => model.letter).join(", ")})`,
      ];
    });
  const gaps = shared("uncovered").map(([name, whose]) =>
    el("span.gap", categoryTitle(name), whose),
  );
  const notes = shared("notes").map((note) => el("li", note));
  return el(
    ".card.ranking",
    el(
      ".rank.titles",
      titles.map((title) => el("span", title)),
    ),
    rows,
    (gaps.length || notes.length) &&
      el(
        ".coverage",
        gaps.length && el("p.gaps", el("span.muted", "Not measured"), gaps),
        notes.length && el("ul.notes", notes),
      ),
  );
}

function verdictSection() {
  return el(
    "section",
    { id: "verdict", "data-title": "Verdict" },
    heading(),
    el("p.conclusion", conclusion()),
    notices(),
    models.length > MOST_CARDS ? ranking() : el(`.verdicts.of-${models.length}`, models.map(card)),
    el(
      "p.footnote",
      "Risk runs from 0 (best) to 1 (worst) over the categories that were measured; the rest are never filled in. ",
      "TAVOSS is provisional: the Open TAVOSS Score has no official definition yet. ",
      profile.description && `The ${profile.name} profile: ${profile.description}`,
    ),
  );
}
