// Draws the overview of a suite or an experiment, as overview.py describes it.

const SHOWN_OF_TABLE = 50;
const SHOWN_OF_CARDS = 30;
const SHOWN_OF_PARTS = 10;

/** Draws the first items, and a button for the rest. Thousands at once would be slow to open. */
function firstFew(items, count, draw, wrap = (more) => more) {
  if (items.length <= count) return items.map(draw);
  const showRest = () => {
    const rest = items.slice(count).flatMap((item, n) => draw(item, count + n));
    const drawn = fill(document.createDocumentFragment(), rest);
    const first = drawn.querySelector("a");
    holder.replaceWith(drawn);
    first?.focus();
  };
  const holder = wrap(button("button.more", showRest, `Show ${items.length - count} more`));
  return [items.slice(0, count).map(draw), holder];
}

function shareBar([value, low, high], tone) {
  const part = (selector, from, to) => {
    const element = el(selector);
    element.style.left = `${100 * from}%`;
    element.style.width = `${100 * (to - from)}%`;
    return element;
  };
  const interval = low !== null && high !== null && part("span.interval", low, high);
  return el(`span.share.${tone}`, part("span.value", 0, value), interval);
}

function figureView({ text, to, small, look, tone, share }) {
  // The tone of a share is its bar's: "0%" must not be green.
  const classes = [look, !share.length && tone].filter(Boolean);
  let words = el(["span", ...classes].join("."), look === "sentence" ? withCode(text) : text);
  if (to) words = link("a.count", { ...OVERVIEW_PLACE, ...to }, words);
  return [words, share.length && shareBar(share, tone), small && el("small", small)];
}

/** Each cell holds its column's name too, for a screen on which the rows become cards. */
function tableView(header, rows) {
  const cell = (each, n) => {
    const name = header[n] && el("span.column", header[n]);
    return el(each.text ? "td" : "td.blank", name, el("div", figureView(each)));
  };
  const wide = (more) => el("tr", set(el("td", more), { colspan: rows[0].length }));
  const body = firstFew(rows, SHOWN_OF_TABLE, (row) => el("tr", row.map(cell)), wide);
  const head =
    header.length &&
    el(
      "thead",
      el(
        "tr",
        header.map((name) => el("th", name)),
      ),
    );
  return el("div.card", el("table", head, el("tbody", body)));
}

/** A change may come with one value only, such as the arguments of the tool that is called now. */
function excerptView(excerpt) {
  const pair = valuePair(excerpt, ["Old", "New"]);
  if (excerpt.old && excerpt.new) return pair;
  return el("div.pair.single", pair.children[excerpt.old ? 0 : 1]);
}

const CARD_PARTS = {
  figure: (each) => el("p.place", figureView(each)),
  difference: ([difference, names]) => [
    difference.path && el("p.place", el("code", difference.path)),
    valuePair(difference, names),
  ],
  excerpt: excerptView,
  note: (text) => note(text),
  quote: (text) => textBlock("pre", text),
};

function reportCard({ title, tone, count, parts }) {
  const draw = (part) => CARD_PARTS[part[KEYS][0]](part[part[KEYS][0]]);
  const head = [el("span", withCode(title)), count && el("span.aside", figureView(count))];
  return card(`difference.${tone}`, head, firstFew(parts, SHOWN_OF_PARTS, draw));
}

/** Tells whether each row is one run. Other tables count runs, and a search leaves them whole. */
const isTableOfRuns = ({ rows }) => rows.length > 0 && rows.every(([first]) => first.to?.of);

function rowsToShow(block) {
  if (!shown.query || !isTableOfRuns(block)) return block.rows;
  return block.rows.filter(([first]) => entryHolds(ENTRIES[first.to.of - 1], shown.query));
}

function blockView(block) {
  const rows = rowsToShow(block);
  const count = `${rows.length} of ${plural(block.rows.length, "row")} with “${shown.query}”`;
  return [
    block.heading && el("h2.named", block.heading),
    rows !== block.rows && note(count),
    rows.length && tableView(block.header, rows),
    firstFew(block.cards, SHOWN_OF_CARDS, reportCard),
    block.quotes.map((text) => el("div.card", el("pre", text))),
    block.notes.map((text) => note(withCode(text))),
  ];
}

function overviewSummary() {
  const { title, headline, figures, warnings } = OVERVIEW;
  return [
    el("div.title", el("p", `wiretape ${title}`), el("h1", el("span", headline))),
    el(
      "dl.figures",
      figures.map(([label, each]) => figure(label, figureView(each))),
    ),
    warnings.map((text) => warning(text)),
  ];
}

const overviewDetail = () => el("div.stack.body.report", OVERVIEW.blocks.map(blockView));
