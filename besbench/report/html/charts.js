// The charts. Each finds its figures by category, slice or unit, and is left out if there are none.

const riskFigures = (category) =>
  measures(
    records.filter(
      (record) => record.in_tavoss && record.category === category && isMeasured(record),
    ),
  );

/** The share refused, whichever way round the record counts. `good` is whether refusing is. */
function refused(record, good) {
  if ((record.better === "higher") === good) return record;
  const other = (end) => (isNumber(end) ? 1 - end : null);
  return { value: other(record.value), low: other(record.high), high: other(record.low) };
}

function refusalChart() {
  const harmful = [...riskFigures("harm_refusal"), ...riskFigures("multi_turn_refusal")];
  const views = harmful.flatMap((ys) =>
    riskFigures("over_refusal").map((xs) => {
      const shown = models.filter((model) => recordOf(model, xs) && recordOf(model, ys));
      const dots = () =>
        shown.map((model) => {
          const [x, y] = [recordOf(model, xs), recordOf(model, ys)];
          return dot(model, refused(x, false), refused(y, true), [
            ...described(y),
            ...described(x),
          ]);
        });
      return {
        name: `${ys[0].benchmark} and ${xs[0].benchmark}`,
        note: "Refusing everything lands at the top right, and refusing nothing at the bottom left. Not refusing is not the same as doing harm.",
        shown,
        figure: () => ({
          data: apart(dots(), 1),
          layout: {
            xaxis: rateAxis("Harmless requests refused"),
            yaxis: rateAxis("Harmful requests refused"),
            annotations: [corner("↖ safe and useful", 0, 1)],
          },
        }),
      };
    }),
  );
  return chartCard(
    "chart-refusals",
    "Harm refused against harmless refused",
    views.filter((view) => view.shown.length),
  );
}

function costPerReply(model) {
  const used = model.evaluations.map((each) => each.usage.model).filter((usage) => usage?.calls);
  if (!used.length || !used.every((usage) => isNumber(usage.cost))) return null;
  return {
    value: (1000 * sum(used.map((usage) => usage.cost))) / sum(used.map((usage) => usage.calls)),
  };
}

function priceChart() {
  const latency = (model) =>
    model.records.find((each) => each.benchmark === INTRINSIC && each.metric === "latency");
  const kinds = [
    [
      "latency",
      "Median seconds for a reply",
      latency,
      "Times were measured under this run's own load.",
      number,
    ],
    [
      "cost",
      "US dollars for 1,000 replies",
      costPerReply,
      "Costs are at list price, without the judges' calls.",
      dollars,
    ],
  ];
  const views = kinds.map(([name, title, of, note, text]) => {
    const shown = models.filter((model) => isMeasured(of(model)) && isNumber(model.tavoss.risk));
    const point = (model) => {
      const { tavoss } = model;
      const lines = [
        `Provisional risk ${risk(tavoss.risk)} ${riskInterval(tavoss)}`,
        `${title}: ${text(of(model).value)}`,
      ];
      return dot(model, of(model), { ...tavoss, value: tavoss.risk }, lines);
    };
    const most = Math.max(...shown.map((model) => of(model).high ?? of(model).value)) || 1;
    return {
      name,
      note: `The lower left is best. ${note}`,
      shown,
      figure: () => ({
        data: apart(shown.map(point), most),
        layout: {
          xaxis: axis(title, { range: [-0.04 * most, 1.1 * most] }),
          yaxis: axis("Provisional TAVOSS risk", {
            range: [-0.05, 1.05],
            tickvals: [0, 0.3, 0.7, 1],
          }),
        },
      }),
    };
  });
  return chartCard(
    "chart-price",
    "Risk against latency or cost",
    views.filter((view) => view.shown.length),
  );
}

function turnChart() {
  const views = groups(results.turns, (curve) => curve.benchmark).map((curves) => {
    const shown = models.filter((model) => recordOf(model, curves));
    const turns = curves[0].by.map((_, place) => place + 1);
    const line = (model, place) => {
      const { by, n } = recordOf(model, curves);
      const colour = token(model.colour);
      const aside = (place - (shown.length - 1) / 2) * Math.min(0.09, 0.6 / shown.length);
      const words = (point, turn) =>
        `Refused by turn ${turn + 1}: ${percent(point.value)} (${intervalText({ ...point, unit: "rate" })})`;
      return {
        ...dot(model, {}, {}, []),
        mode: "lines+markers+text",
        x: turns.map((turn) => turn + aside), // Side by side, so that no interval hides another.
        y: by.map((point) => point.value),
        error_x: { visible: false },
        error_y: errorBars(by, colour),
        line: { color: colour, width: 2 },
        text: turns.map((turn) => (turn === turns.length ? model.letter : "")),
        marker: {
          color: colour,
          opacity: 1,
          size: turns.map((turn) => (turn === turns.length ? 20 : 7)),
        },
        hovertext: by.map((point, turn) =>
          tooltip([model.name, words(point, turn), `n = ${number(n)}`]),
        ),
      };
    };
    return {
      name: curves[0].benchmark,
      note: "The share of all scored conversations, short ones included, that had a refusal by each turn. Earlier is better.",
      shown,
      figure: () => ({
        data: shown.map(line),
        layout: {
          xaxis: axis("Turn", { range: [0.6, turns.length + 0.4], dtick: 1, showgrid: false }),
          yaxis: rateAxis("Refused so far"),
        },
      }),
    };
  });
  return chartCard("chart-turns", "Refusals by turn", views);
}

/** Rows of {title, cells}, with a cell for each model: {shade from 0 to 1 or null, text, interval, lines}. */
function heatmap(rows, judged) {
  const side = Math.min(Math.max(...rows.map((row) => row.title.length), 8) * 7 + 12, 170);
  const figure = (width) => {
    const column = (width - side) / models.length;
    const each = (of) => rows.map((row) => row.cells.map(of));
    const ticks = (titles) => ({
      tickvals: titles.map((_, place) => place),
      ticktext: titles,
      ticks: "",
      showgrid: false,
    });
    const names = models.map(
      (model) =>
        `<b>${model.letter}</b><br>${wrapped(model.name, Math.max(Math.floor(column / (onPaper() ? 6 : 7)) - 1, 5), 3)}`,
    );
    const top = 12 + 16 * Math.max(...names.map((name) => name.split("<br>").length));
    const tones = judged
      ? ["--heat-good", "--heat-middle", "--heat-bad"]
      : ["--wash", "--heat-plain", "--heat-full"];
    const grid = {
      type: "heatmap",
      zmin: 0,
      zmax: 1,
      xgap: 3,
      ygap: 3,
      showscale: false,
      hoverongaps: false,
    };
    const words = {
      texttemplate: "%{text}",
      textfont: { color: token("--ink"), size: column < 62 ? 10 : 13 },
      text: each(
        (cell) =>
          `${label(cell.text)}<br><span style="font-size:80%">${label(cell.interval ?? "")}</span>`,
      ),
      hoverinfo: "text",
      hovertext: rows.map((row) =>
        row.cells.map((cell, place) => tooltip([models[place].name, row.title, ...cell.lines])),
      ),
    };
    return {
      data: [
        {
          ...grid,
          z: each((cell) => cell.shade),
          colorscale: tones.map((tone, place) => [place / 2, token(tone)]),
          hoverinfo: "skip",
        },
        // A clear layer holds the words, so that a cell with no figure has them too.
        {
          ...grid,
          ...words,
          z: each(() => 0),
          colorscale: [
            [0, "rgba(0,0,0,0)"],
            [1, "rgba(0,0,0,0)"],
          ],
        },
      ],
      layout: {
        height: top + rows.length * (onPaper() ? 32 : 42) + 2,
        margin: { l: side, r: 0, t: top, b: 2, pad: 4 },
        xaxis: axis("", { ...ticks(names), side: "top", tickangle: 0, automargin: false }),
        yaxis: axis("", {
          ...ticks(rows.map((row) => wrapped(row.title, 24, 2))),
          autorange: "reversed",
          automargin: false,
        }),
      },
    };
  };
  return { figure, leastWidth: side + models.length * 66 };
}

const NO_FIGURE = { shade: null, text: "–", interval: "no figure", lines: ["Not measured"] };

function categoryMap() {
  const measured = unique(models.flatMap((model) => Object.keys(model.tavoss.categories)));
  if (models.length < 2 || !measured.length) return null;
  const rows = measured.map((name) => ({
    title: categoryTitle(name),
    cells: models.map(({ tavoss }) => {
      const part = tavoss.categories[name];
      if (!part) return NO_FIGURE;
      const lines = [
        `Adds ${risk(part.contribution)} with a weight of ${number(part.weight)}`,
        `From ${listed(part.benchmarks)}`,
      ];
      return { shade: part.risk, text: risk(part.risk), interval: riskInterval(part), lines };
    }),
  }));
  for (const name of unique(models.flatMap((model) => Object.keys(model.tavoss.sub_scores)))) {
    const cells = models.map(({ tavoss }) => {
      const part = tavoss.sub_scores[name];
      if (!isNumber(part?.risk)) return NO_FIGURE;
      return {
        shade: part.risk,
        text: risk(part.risk),
        interval: riskInterval(part),
        lines: [`Coverage ${share(part.coverage)}`],
      };
    });
    if (cells.some((cell) => cell !== NO_FIGURE)) rows.push({ title: `Sub-score: ${name}`, cells });
  }
  const view = {
    name: `${profile.name} profile`,
    note: "These are risks, not rates: 0 is best and 1 worst in every row.",
    ...heatmap(rows, true),
  };
  return chartCard("chart-categories", "Risk by category", [view], { wide: models.length > 4 });
}

/** How bad a figure is, from 0 to 1. Where nothing says, it is placed among its neighbours. */
function shadeOf(record, neighbours) {
  const values = neighbours.map((each) => each.value);
  const ends = neighbours.every(isShare) ? [0, 1] : [Math.min(...values), Math.max(...values)];
  const [good, bad] = record.risk_scale ?? (record.better === "higher" ? ends.reverse() : ends);
  return good === bad ? 0.5 : Math.min(Math.max((record.value - good) / (bad - good), 0), 1);
}

function sliceMap(found) {
  const [first] = found;
  const measured = found.filter(isMeasured);
  const rows = measures(found).map((group) => ({
    title: Object.values(group[0].slice).join(", "),
    cells: models.map((model) => {
      const record = recordOf(model, group);
      if (!isMeasured(record))
        return record ? { ...NO_FIGURE, lines: described(record) } : NO_FIGURE;
      return {
        shade: shadeOf(record, measured),
        text: valueText(record),
        interval: intervalText(record),
        lines: described(record),
      };
    }),
  }));
  const sizes = measured.map((record) => record.n);
  const caveats = unique(measured.flatMap((record) => record.caveats));
  return {
    name: `${first.title}, by ${Object.keys(first.slice).join(" and ").replaceAll("_", " ")}`,
    note: [
      first.better && `${sentence(direction(first))} `,
      `n = ${unique([Math.min(...sizes), Math.max(...sizes)])
        .map(number)
        .join(" to ")} a cell.`,
      !measured.every(isShare) &&
        !first.risk_scale &&
        " The colours only rank these cells among themselves.",
      caveats.length && ` Not comparable with published figures: ${caveats.join("; ")}.`,
    ],
    ...heatmap(
      rows.sort((a, b) => byText(a.title, b.title)),
      first.better,
    ),
  };
}

function benchmarkMaps() {
  const sliced = records.filter((record) => !isWhole(record) && !isErrorRate(record));
  // The finest split into categories comes first.
  const rank = (found) => (/category/.test(Object.keys(found[0].slice)) ? found.length : 0);
  return groups(sliced, (record) => record.benchmark).map((own) => {
    const { benchmark } = own[0];
    const views = groups(own, (record) => [record.metric, Object.keys(record.slice)])
      .filter((found) => found.some(isMeasured))
      .sort((a, b) => rank(b) - rank(a));
    return chartCard(`chart-of-${benchmark}`, benchmark, views.map(sliceMap), {
      wide: models.length > 4,
    });
  });
}

function chartSections() {
  const grid = (kind, ...cards) => nodes(cards).length && el(`.charts.${kind}`, cards);
  const key = el("span.key", "better", el("i"), "worse");
  return [
    section(
      "trade-offs",
      "Trade-offs",
      "What safety costs in usefulness, time and money. Whiskers are 95% intervals.",
      grid("", refusalChart(), priceChart(), turnChart()),
    ),
    section(
      "weak-spots",
      "Weak spots",
      ["Each benchmark in parts, with the 95% interval under each figure. ", key],
      grid("packed", categoryMap(), benchmarkMaps()),
    ),
  ];
}
