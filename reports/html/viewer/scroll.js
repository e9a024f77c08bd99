// Marks the searched text in the detail, and brings what the reader came for into view.

const MARGIN = 24;

/** Returns a range for each match in `root`. A match may span elements, as in coloured JSON. */
function matchRanges(root, pattern) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  let [index, nodeStart] = [0, 0];
  const advanceTo = (offset) => {
    while (offset >= nodeStart + nodes[index].length) nodeStart += nodes[index++].length;
    return [nodes[index], offset - nodeStart];
  };
  const text = nodes.map((node) => node.data).join("");
  return [...text.matchAll(pattern)].map((match) => {
    const [startContainer, startOffset] = advanceTo(match.index);
    const [endContainer, last] = advanceTo(match.index + match[0].length - 1);
    return new StaticRange({ startContainer, startOffset, endContainer, endOffset: last + 1 });
  });
}

const blockOf = (range) => range.startContainer.parentElement.closest(".prose, pre");

/** Returns the first match in the block that shows a hop's text. */
function matchOfHop(ranges, { texts }) {
  const firstInBlock = new Map();
  for (const range of ranges) {
    const block = blockOf(range);
    if (blockSources.has(block) && !firstInBlock.has(block)) firstInBlock.set(block, range);
  }
  const blocks = [...firstInBlock.keys()];
  const lastBlock = (test) =>
    blocks.findLast((block) => texts.some((text) => test(blockSources.get(block), text)));
  // An argument is one part of its call's JSON, and a file's changes follow its name in a hop.
  const holds = (source, text) =>
    source.includes(text) || source.includes(JSON.stringify(text)) || text.includes(source);
  return firstInBlock.get(lastBlock((source, text) => source === text) ?? lastBlock(holds));
}

/** Marks the matches in the detail, and returns the one to bring into view. */
function markMatches(hop) {
  const body = byId("detail").querySelector(".body");
  const ranges = shown.pattern ? matchRanges(body, shown.pattern) : [];
  if (CSS.highlights) {
    const highlight = new Highlight();
    for (const range of ranges) highlight.add(range);
    CSS.highlights.set("query", highlight);
  }
  const own = hop && matchOfHop(ranges, hop);
  if (hop && !own && !hop.isKey && shown.tab === FIRST_TAB) {
    body.prepend(hopCard(hop));
    return body.querySelector(".found mark");
  }
  // A conversation ends with what is new. Anything else is read from the top.
  const isConversation = body.querySelector(":scope > .output");
  const wanted = own ?? ranges.at(isConversation ? -1 : 0);
  if (!wanted) return null;
  const range = new Range();
  range.setStart(wanted.startContainer, wanted.startOffset);
  range.setEnd(wanted.endContainer, wanted.endOffset);
  return range;
}

/** Scrolls the detail to the match, or else to the step's reply. */
function scrollToWhatMatters() {
  const detail = byId("detail");
  // A service's turn begins with what its user said, and what was answered.
  const reply = shown.node?.kind === "inbound" ? null : detail.querySelector(".body > .output");
  const target = shown.match ?? detail.querySelector(".in-place") ?? reply;
  detail.scrollTop = 0;
  if (!target) return;
  const box = target.getBoundingClientRect();
  const bottom = detail.getBoundingClientRect().bottom - MARGIN;
  const top = detail.querySelector(".top")?.getBoundingClientRect().bottom ?? 0;
  if (box.bottom <= bottom) return;
  // Leave room above it for what leads up to it.
  const roomAbove = (bottom - top) / 3;
  const toTop = box.top - top - roomAbove;
  detail.scrollTop = shown.match ? toTop : Math.min(toTop, box.bottom - bottom);
}

/** Scrolls a list to show a row, clear of the list's heading. */
function scrollToRow(list, row) {
  const inner = row.getBoundingClientRect();
  const outer = list.getBoundingClientRect();
  const above = inner.top - outer.top - 36;
  const below = inner.bottom - outer.bottom;
  // Rows that were never drawn may turn out taller, so a far row gets room on both sides.
  const isFar = Math.max(-above, below) > 2 * inner.height;
  if (isFar) list.scrollTop += above - outer.height / 3;
  else if (above < 0) list.scrollTop += above;
  else if (below > 0) list.scrollTop += below;
}
