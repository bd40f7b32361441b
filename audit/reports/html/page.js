// The gallery's filters. They live in the address (#gallery?show=frame&find=cat), so Back works.
const BATCH = 40;
const byId = (id) => document.getElementById(id);
const controls = { show: byId("finding"), find: byId("search"), order: byId("order") };
const cards = [...document.querySelectorAll("#cards > article")].map((card) => ({
  card,
  caption: card.querySelector(".caption"),
  key: card.dataset.key.toLowerCase(),
  filters: card.dataset.filters.split("\n"),
}));
let limit = BATCH;

// Whole words and their plurals; "a phrase"; a prefix*; -without.
function terms(query) {
  return [...query.matchAll(/(-?)(?:"([^"]+)"?|([^\s"]+))/g)].flatMap(([, not, phrase, word]) => {
    const text = (phrase ?? word).replace(/\*+$/, "").trim().toLowerCase();
    if (!text) return [];
    const core = text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/[\s_]+/g, "[\\s_]+");
    const end = word?.endsWith("*") ? "[\\p{L}\\p{N}]*" : "(?:e?s)?(?![\\p{L}\\p{N}])";
    const unspaced = /[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff]/.test(text);
    const pattern = new RegExp(unspaced ? core : `(?<![\\p{L}\\p{N}])${core}${end}`, "giu");
    return [{ not: Boolean(not), text, pattern }];
  });
}

function holds({ caption, key }, { text, pattern }) {
  const isKey = /[\d./]/.test(text) ? key.includes(text) : key.split("/").pop() === text;
  return isKey || caption.textContent.search(pattern) >= 0;
}

function highlight(caption, wanted) {
  for (const hit of caption.querySelectorAll(".hit")) hit.replaceWith(...hit.childNodes);
  caption.normalize();
  for (const match of wanted.flatMap(({ pattern }) => [...caption.textContent.matchAll(pattern)])) {
    const walker = document.createTreeWalker(caption, NodeFilter.SHOW_TEXT);
    const ranges = [];
    for (let at = 0; walker.nextNode(); at += walker.currentNode.length) {
      const node = walker.currentNode;
      const start = Math.max(match.index - at, 0);
      const end = Math.min(match.index + match[0].length - at, node.length);
      if (start >= end) continue;
      ranges.push(new Range());
      ranges.at(-1).setStart(node, start);
      ranges.at(-1).setEnd(node, end);
    }
    for (const range of ranges) {
      range.surroundContents(Object.assign(document.createElement("mark"), { className: "hit" }));
    }
  }
}

function draw() {
  const wanted = terms(controls.find.value);
  const show = controls.show.value;
  const size = ({ card }) => (controls.order?.value === "changed" ? -card.dataset.changed : 0);
  const ordered = [...cards].sort((a, b) => size(a) - size(b));
  let found = 0;
  for (const one of ordered) {
    const fits = (!show || one.filters.includes(show)) && wanted.every((t) => holds(one, t) !== t.not);
    found += fits;
    one.card.hidden = !fits || found > limit;
    if (!one.card.hidden) highlight(one.caption, wanted.filter(({ not }) => !not));
  }
  const list = byId("cards");
  if (ordered.some(({ card }, place) => list.children[place] !== card)) {
    list.append(...ordered.map(({ card }) => card));
  }
  byId("count").textContent = `${found} of ${cards.length}`;
  byId("none").hidden = found > 0;
  byId("more").hidden = found <= limit;
}

function address(section) {
  const set = Object.entries(controls).filter(([, control]) => control?.value);
  const query = new URLSearchParams(set.map(([name, control]) => [name, control.value]));
  return `#${section}${set.length ? `?${query}` : ""}`;
}

function readAddress() {
  const query = new URLSearchParams(location.hash.split("?")[1]);
  for (const [name, control] of Object.entries(controls)) {
    if (control) control.value = query.get(name) ?? control.options?.[0].value ?? "";
  }
  draw();
}

function filter({ target }) {
  const typing = target === controls.find && location.hash.includes("find=");
  history[typing ? "replaceState" : "pushState"](null, "", address("gallery"));
  limit = BATCH;
  draw();
  if (byId("gallery").getBoundingClientRect().top < 0) byId("gallery").scrollIntoView();
}

function follow(event) {
  event.preventDefault();
  const [section, query] = event.currentTarget.hash.slice(1).split("?");
  history.pushState(null, "", query ? `#${section}?${query}` : address(section));
  readAddress();
  byId(section).scrollIntoView();
}

if (cards.length) {
  for (const control of Object.values(controls)) control?.addEventListener("input", filter);
  for (const link of document.querySelectorAll("a[href^='#']")) link.addEventListener("click", follow);
  byId("more").addEventListener("click", () => {
    limit += 2 * BATCH;
    draw();
  });
  window.addEventListener("popstate", readAddress);
  readAddress();
  if (location.hash.includes("?")) byId(location.hash.slice(1).split("?")[0])?.scrollIntoView();
}
// The file holds each picture once.
for (const image of document.querySelectorAll(".strip img")) {
  image.src = byId(image.parentElement.dataset.zoom).querySelector("img").src;
}
