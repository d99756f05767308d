// Model-by-category heatmaps: one for the risk, and one for each benchmark that has slices.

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

function heatRow(title, group, neighbours) {
  const cells = models.map((model) => {
    const record = recordOf(model, group);
    if (!isMeasured(record)) return record ? { ...NO_FIGURE, lines: described(record) } : NO_FIGURE;
    return {
      shade: shadeOf(record, neighbours),
      text: valueText(record),
      interval: intervalText(record),
      lines: described(record),
    };
  });
  return { title, cells };
}

/** The benchmark's own score. Without it, a model that blocks everything would look all green. */
function scoreRow({ benchmark, category, metric }) {
  const scores = riskFigures(category).filter(([record]) => record.benchmark === benchmark);
  return scores.map((group) =>
    heatRow(
      group[0].metric === metric ? "All" : `Overall: ${group[0].title.toLowerCase()}`,
      group,
      group,
    ),
  );
}

function sliceMap(found) {
  const [first] = found;
  const measured = found.filter(isMeasured);
  const rows = measures(found).map((group) =>
    heatRow(Object.values(group[0].slice).join(", "), group, measured),
  );
  rows.sort((a, b) => byText(a.title, b.title));
  const sizes = measured.map((record) => record.n);
  const caveats = unique(measured.flatMap((record) => record.caveats));
  return {
    name: `${first.title}, by ${Object.keys(first.slice).join(" and ").replaceAll("_", " ")}`,
    note: [
      first.better && `${first.title}: ${direction(first)}. `,
      `n = ${unique([Math.min(...sizes), Math.max(...sizes)])
        .map(number)
        .join(" to ")} a slice.`,
      !measured.every(isShare) &&
        !first.risk_scale &&
        " The colours only rank these cells among themselves.",
      caveats.length && ` Not comparable with published figures: ${caveats.join("; ")}.`,
    ],
    ...heatmap([...scoreRow(first), ...rows], first.better),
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
