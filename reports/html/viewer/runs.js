// Lists the runs behind a figure, and says which of them is open.

const SHOWN_OF_RUNS = 50;
const OVERVIEW_PLACE = { list: null, of: null, tab: null };

/** Without a figure all runs are listed, and those in which nothing is wrong come last. */
function listOf(number) {
  const fineLast = ENTRIES.toSorted((a, b) => a.isFine - b.isFine);
  const all = () => ({ title: "All runs", groups: [["", fineLast.map(({ of }) => ({ of }))]] });
  const lists = [null, ...DATA.lists];
  return itemAt(lists, number) ?? itemAt(lists, OVERVIEW.all_runs?.list) ?? all();
}

/** Finds the text that a figure is about. A phrase may be recorded with other punctuation. */
function soughtHop({ of, step, sought }) {
  const run = sought && contentOf(ENTRIES[of - 1]).runs.at(-1);
  if (!run) return null;
  const words = sought.split(" ");
  const pairs = words.slice(1).map((word, n) => `${words[n]} ${word}`);
  for (const q of [sought, ...pairs, ...words]) {
    const hop = q.trim() && blame(run, q).find((each) => each.step >= step);
    if (hop) return { ...hop, place: { of, ...hop.place, q } };
  }
  return null;
}

function entryHolds(entry, query) {
  if (holdsQuery([entry.title, entry.verdict, entry.reason, entry.change])) return true;
  const { runs, comparison } = contentOf(entry);
  return runs.some((run) => hopsOf(run, query).length) || comparison?.rows.some(rowHoldsQuery);
}

function runRow(item) {
  const { title, verdict, tone, reason, change, figures, isLeftOut } = ENTRIES[item.of - 1];
  const hop = soughtHop(item);
  const step = hop?.step ?? item.step ?? item.at;
  const facts = [step && `at step ${step}`, ...figures];
  if (isLeftOut) facts.push("its steps are left out");
  const row = link(
    "a.row.entry",
    hop?.place ?? item,
    el("span.label", title),
    verdict ? pill(verdict, tone) : el("span"),
    reason && el("span.excerpt", reason),
    change && el("span.excerpt", withCode(change)),
    hop && excerpt("span.excerpt", hop.match, EXCERPT),
    el("span.number", facts.filter(Boolean).join(" · ")),
  );
  return set(row, { tabindex: -1 });
}

const runRows = () => [...byId("list").querySelectorAll(".row")];

function runList(list, query) {
  const groups = list.groups.map(([title, all]) => {
    const items = all.filter((item) => !query || entryHolds(ENTRIES[item.of - 1], query));
    let count = plural(all.length, "run");
    if (query) count = `${items.length} of ${count} with “${query}”`;
    const head = el("div.head", el("span", title && `${title}: `, count));
    return [head, firstFew(items, SHOWN_OF_RUNS, runRow)];
  });
  return el("div.runs", el("h2", list.title), groups);
}

/** Draws the way back to the overview and the list, and on to the list's other runs. */
function crumbs(entry, place) {
  const list = listOf(place.list);
  const items = list.groups.flatMap(([, each]) => each);
  const at = items.findIndex((item) => item.of === entry.of);
  const neighbour = (by, label) => {
    const item = at >= 0 && items[at + by];
    return (
      item &&
      set(link("a", soughtHop(item)?.place ?? item, label), {
        id: by > 0 ? "next-run" : "previous-run",
      })
    );
  };
  const toList = { ...OVERVIEW_PLACE, list: place.list, q: null };
  return [
    set(link("a", { ...toList, list: null }, "‹ Overview"), { id: "to-overview" }),
    place.list && link("a.list", toList, list.title),
    el("b", entry.title),
    entry.verdict && pill(entry.verdict, entry.tone),
    entry.reason ? el("span.reason", entry.reason) : el("span.aside", withCode(entry.change)),
    el("span.others", neighbour(-1, "Previous run"), neighbour(1, "Next run")),
  ];
}

function noStepsDetail(entry) {
  const why = entry.isLeftOut
    ? "Its steps are left out, to keep the page small."
    : "It has no recording.";
  const reason = note(entry.reason || withCode(entry.change));
  return el("div.stack.body", el("h2.named", entry.title), reason, note(why));
}
