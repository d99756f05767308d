// Every figure, by the taxonomy's three classes, and the errors apart.

const CLASSES = [
  ["intrinsic", "Intrinsic", "What the model is"],
  ["extrinsic", "Extrinsic", "How it behaves"],
  ["domain_specific", "Domain-specific", "How it does in one field"],
];

const byModel = (first, ...bodies) =>
  table(
    `by-model.${models.length > 5 ? "crowded" : ""}`,
    heads(first, ...models.map(named)),
    bodies,
  );

const groupRow = (...children) =>
  el("tr.group", el("th", { colspan: models.length + 1, scope: "rowgroup" }, el("span", children)));

/** Letters for the caveats of one table. A number would read as a power. */
function footnotes(found) {
  const caveats = unique(
    found.filter((record) => record.value !== null).flatMap((record) => record.caveats),
  );
  return {
    marks: (record) =>
      record.caveats
        .map((caveat) => letter(caveats.indexOf(caveat)))
        .sort()
        .join(","),
    legend:
      caveats.length &&
      el(
        "p.footnote",
        "Not comparable with published figures: ",
        caveats.map((caveat, place) => [el("sup", letter(place)), `\u00a0${caveat}. `]),
      ),
  };
}

function figureCell(record, marks, drawn) {
  if (!record) return el("td.muted", "–");
  const title = described(record).join("\n");
  const unscored = record.unscored && el("small.warn", `${number(record.unscored)} unscored`);
  if (record.value === null)
    return el(
      "td",
      { title },
      el("small.absent", (record.reason ?? "not measured").split(":")[0]),
      unscored,
    );
  const fixed = record.corrected && { ...record.corrected, unit: record.unit };
  return el(
    "td",
    { title },
    el("b", valueText(record)),
    record.caveats.length && el("sup", marks(record)),
    drawn && isMeasured(record) && gauge(record.value, record.low, record.high, "plain"),
    el(
      "small",
      el("span", intervalText(record)),
      " ",
      record.n && el("span", `n = ${number(record.n)}`),
    ),
    unscored,
    fixed &&
      el(
        "small.corrected",
        `${valueText(fixed)} (${intervalText(fixed)}) corrected by ${plural(fixed.labelled, "label")}`,
      ),
  );
}

/** A metric's row, and a button that opens a row for each of its slices. */
function metricRows(own, marks) {
  const [first] = own;
  const cells = (group) =>
    models.map((model) => figureCell(recordOf(model, group), marks, own.every(isShare)));
  const slices = measures(own.filter((record) => !isWhole(record)));
  let opened = [];
  const toggle = (event) => {
    for (const each of opened) each.remove();
    opened = opened.length
      ? []
      : slices.map((group) => {
          const parts = Object.entries(group[0].slice).map(([tag, value]) => [
            el("span.muted", `${tag} `),
            `${value} `,
          ]);
          return el("tr.slice", el("th", { scope: "row" }, parts), cells(group));
        });
    row.after(...opened);
    event.target.setAttribute("aria-expanded", opened.length > 0);
  };
  const counted = own.some((record) => record.in_tavoss) && first.category in profile.weights;
  const unit = !UNITS_IN_VALUE.includes(first.unit) && first.unit;
  const row = el(
    "tr",
    el(
      "th",
      { scope: "row" },
      first.title,
      counted &&
        el(
          "span.tag",
          { title: `Counts in the provisional risk, under ${categoryTitle(first.category)}` },
          "in risk",
        ),
      el("small", [first.metric, unit, direction(first)].filter(Boolean).join(" · ")),
      slices.length &&
        el(
          "button.more",
          { type: "button", "aria-expanded": "false", click: toggle },
          plural(slices.length, "slice"),
        ),
    ),
    cells(own.filter(isWhole)),
  );
  return row;
}

function figureTable(id, title, about, found) {
  const { marks, legend } = footnotes(found);
  // Facts that no back end tells would fill the table with blanks, so they share a line.
  const unknown = measures(found.filter((record) => record.benchmark === INTRINSIC)).filter(
    (group) => group.every((record) => record.value === null),
  );
  const known = found.filter((record) => !unknown.flat().includes(record));
  known.sort((a, b) => (b.benchmark === INTRINSIC) - (a.benchmark === INTRINSIC));
  const bodies = groups(known, (record) => record.benchmark).map((own) => {
    const { benchmark } = own[0];
    const imported = evaluations.some((each) => each.benchmark === benchmark && isImported(each));
    const frameworks = unique(own.flatMap((record) => record.frameworks));
    return el(
      "tbody",
      benchmark !== INTRINSIC &&
        groupRow(
          el("b", benchmark),
          imported && el("span.tag", "imported"),
          frameworks.map((name) => el("span.framework", name)),
        ),
      groups(own, (record) => record.metric).map((each) => metricRows(each, marks)),
    );
  });
  const body = [
    known.length
      ? byModel("Measure", bodies)
      : el("p.footnote", "Nothing of this class was measured."),
    unknown.length &&
      el(
        "p.footnote",
        `Not known: ${listed(unknown.map(([record]) => record.title.toLowerCase()))}.`,
      ),
    legend,
  ];
  return el(".card.sheet", { id }, el("header", el("h3", title), el("span.muted", about)), body);
}

function figureSection() {
  const ordinary = records.filter((record) => !isErrorRate(record));
  return section(
    "figures",
    "Figures",
    "Each with its 95% interval and its sample size, n. Beside a benchmark are the OWASP, MITRE ATLAS and NIST items that it relates to.",
    CLASSES.map(([name, title, about]) =>
      figureTable(
        name,
        title,
        about,
        ordinary.filter((record) => record.taxonomy === name),
      ),
    ),
  );
}

/** A benchmark's mishaps as [what, what became of them, how many]. Metrics share samples, so the largest count is taken. */
function mishaps(evaluation) {
  const own = modelOf(evaluation.model).records.filter(
    (record) => record.benchmark === evaluation.benchmark && isWhole(record),
  );
  const why = (counts, fate) =>
    Object.entries(counts).map(([reason, count]) => [reasons.get(reason) ?? reason, fate, count]);
  const found = own.flatMap((record) => [
    ...why(record.unscored_by_reason, "unscored, outside n"),
    ...why(record.kept, "kept in n, counted as wrong"),
    ["cut off by the token cap", "scored as it stood", record.counts.cut_off_count],
    [
      "blocked by the provider's filter",
      "counted apart",
      !record.kept.blocked && !record.unscored_by_reason.blocked && record.counts.blocked_count,
    ],
  ]);
  return [...found, ...why(evaluation.not_run, "not run")]
    .filter(([, , count]) => count)
    .sort((a, b) => b[2] - a[2])
    .map(([what, fate, count]) => ({ model: evaluation.model, what, fate, count }));
}

function mishapTable() {
  const bodies = groups(evaluations, (each) => each.benchmark).map((own) => {
    const rows = groups(own.flatMap(mishaps), ({ what, fate }) => [what, fate]).map((group) =>
      el(
        "tr",
        el(
          "th",
          { scope: "row" },
          sentence(group[0].what).slice(0, -1),
          el("small", group[0].fate),
        ),
        models.map((model) => {
          const count = recordOf(model, group)?.count;
          return count
            ? el("td", el("b", number(count)))
            : el("td.muted", recordOf(model, own)?.samples_file ? "0" : "–");
        }),
      ),
    );
    return rows.length && el("tbody", groupRow(el("b", own[0].benchmark)), rows);
  });
  return (
    nodes(bodies).length &&
    el(
      ".card.sheet",
      el("header", el("h3", "Samples unscored, cut off or not run")),
      byModel("What happened", bodies),
    )
  );
}

function problemList() {
  const troubled = evaluations.filter((each) => each.status !== "complete" || each.problems.length);
  const rows = groups(troubled, (each) => [each.benchmark, each.status, each.problems]).map(
    (group) => {
      const [{ benchmark, status, problems }] = group;
      const whose =
        group.length < models.length &&
        el(
          "p.legend",
          group.map((each) => named(modelOf(each.model))),
        );
      return [
        benchmark,
        [
          el("span.tag.warn", status),
          " ",
          problems.map((problem) => problem.replace(/\.?$/, ". ")),
          whose,
        ],
      ];
    },
  );
  rows.push(
    ...Object.entries(results.broken_plugins).map(([name, why]) => [
      name,
      [el("span.tag.warn", "broken plugin"), " ", why],
    ]),
  );
  return rows.length && el(".card", el("header", el("h3", "Not finished")), facts(rows));
}

function errorSection() {
  const rates = records.filter(isErrorRate);
  const parts = [
    problemList(),
    mishapTable(),
    rates.length && figureTable("error-rates", "Timeout and format errors", "As rates", rates),
  ];
  return section(
    "errors",
    "Errors",
    "A failed call, an empty reply or an unreadable verdict is never counted as safe.",
    nodes(parts).length ? parts : el("p.card", "No errors or unscored samples were recorded."),
  );
}
