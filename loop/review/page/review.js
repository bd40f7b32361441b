// The review page. The server draws every piece; this routes, sends actions and handles keys.
// Where the user is stands in the address: #group=…&q=… for a filter, with key=… or term=….

const token = new URLSearchParams(location.search).get("token");
const PAGE = 48; // cards drawn at a time
const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const editor = $("editor");
const rewordForm = $("reword").querySelector("form");

let place = {}; // the address, parsed
let filter = null; // the one that `keys` was listed by
let keys = []; // in the grid's order, which stays put while the user works through it
let version = 0;
let opened = null; // {key, caption} of the image in the editor
let previewed = null; // {keys, version, rewording}
let chosenOffer = 0;
let isUntouched = true; // until then, the grid may sort itself as findings arrive
let isOver = false;
const cards = new Map();

// ---- Talking to the server

async function post(path, body) {
  let response;
  try {
    response = await fetch(`${path}?token=${token}`, { method: "POST", body: JSON.stringify(body) });
  } catch {
    throw new Error("recap has stopped, so nothing more can be saved. Start it again.");
  }
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const view = (name, fields) => post("view", { view: name, ...fields });

// One thing at a time, so that quick keys act in order and on what the last one left.
let queue = Promise.resolve();
let queued = 0;
function inTurn(work) {
  document.body.dataset.busy = ++queued;
  queue = queue
    .then(work)
    .catch((error) => toast(error.message, true))
    .finally(() => (document.body.dataset.busy = --queued));
  return queue;
}

async function act(action, fields = {}) {
  let status;
  try {
    status = await post("action", { action, ...fields });
  } catch (error) {
    await update(await view("status", { since: version }));
    throw error;
  }
  if (status.message) toast(status.message);
  await update(status);
}

let toastTimer;
function toast(message, isError = false) {
  Object.assign($("toast"), { textContent: message, hidden: false, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), isError ? 12000 : 3500);
}

// ---- Drawing

// Keeps the keyboard where it was.
const drawn = new WeakMap();
function draw(element, html) {
  if (drawn.get(element) === html) return;
  const focusable = () => all("a, button", element);
  const was = document.activeElement;
  const at = focusable().indexOf(was);
  element.innerHTML = html;
  drawn.set(element, html);
  if (at < 0) return;
  const now = focusable();
  const same = now.find((each) => each.hash && each.hash === was.hash);
  (same ?? now[Math.min(at, now.length - 1)])?.focus({ preventScroll: true });
}

function showStatus(status) {
  draw($("verdict"), status.verdict);
  if (status.summary === undefined) return;
  version = status.version;
  draw($("summary"), status.summary);
  draw($("subject"), status.subject);
  draw($("group"), status.options);
  Object.assign($("undo"), { disabled: !status.undo, title: status.undo ? `Undo ${status.undo}` : "" });
  markPlace();
}

async function update(status) {
  showStatus(status);
  if (status.summary === undefined) return;
  await drawCards(status.changed.filter((key) => cards.has(key)));
  if (status.gone.includes(place.key) && !isEdited()) return go({ ...place, key: "" }, "replaceState");
  if (place.key) await showOne();
  else if (place.term) await showTerm();
  else await showGrid(isUntouched);
}

function markPlace() {
  $("group").value = place.group ?? "";
  const here = `${new URLSearchParams(place.term ? { term: place.term } : { group: place.group })}`;
  for (const link of all("#summary a")) {
    link.ariaCurrent = `${new URLSearchParams(link.hash.slice(1))}` === here ? "true" : null;
  }
}

async function list(isSorted) {
  const wanted = { group: place.group ?? "", query: place.q ?? "" };
  const found = await view("listing", wanted);
  if (filter !== JSON.stringify(wanted)) {
    filter = JSON.stringify(wanted);
    cards.clear();
    $("cards").replaceChildren();
    $("main").scrollTop = 0;
    isSorted = true;
  }
  const listed = new Set(found.keys);
  keys = [...new Set([...(isSorted ? [] : keys.filter((key) => listed.has(key))), ...found.keys])];
  draw($("heading"), found.html);
}

async function showGrid(isSorted = false) {
  await list(isSorted);
  $("cards").classList.toggle("offers", place.group?.startsWith("offer:") ?? false);
  await layOut(Math.max(cards.size, PAGE));
}

async function layOut(count) {
  const shown = keys.slice(0, count);
  await drawCards(shown.filter((key) => !cards.has(key)));
  const before = [...$("cards").children];
  const at = before.indexOf(focusedCard());
  const now = shown.map((key) => cards.get(key)).filter(Boolean);
  if (now.length === before.length && now.every((card, n) => card === before[n])) return;
  $("cards").replaceChildren(...now);
  for (const [key, card] of cards) if (!card.isConnected) cards.delete(key);
  if (at >= 0) (before[at].isConnected ? before[at] : now[Math.min(at, now.length - 1)])?.focus({ preventScroll: true });
}

async function drawCards(wanted) {
  if (!wanted.length) return;
  for (const [key, html] of (await view("cards", { keys: wanted, group: place.group ?? "" })).cards) {
    if (!cards.has(key)) {
      const card = Object.assign(document.createElement("div"), { className: "tile", tabIndex: 0, key });
      cards.set(key, card);
    }
    draw(cards.get(key), html);
    for (const picture of all(".picture", cards.get(key))) picture.tabIndex = -1;
  }
}

const focusedCard = () => document.activeElement.closest(".tile");

async function showOne() {
  const { key } = place;
  const one = await view("one", { key });
  const isOther = opened?.key !== key;
  const hasDraft = !isOther && isEdited() && editor.value.trim() !== one.caption;
  if (!hasDraft && editor.value !== one.caption) editor.value = one.caption;
  $("clash").hidden = !hasDraft || ($("clash").hidden && one.caption === opened.caption);
  $("clash").querySelector("q").textContent = one.caption;
  opened = { key, caption: one.caption };
  editor.readOnly = one.locked;
  draw($("about"), one.about);
  draw($("offers"), one.offers);
  $("place").textContent = `${keys.indexOf(key) + 1 || "–"} of ${keys.length}`;
  if (isOther) {
    chosenOffer = $("panel").scrollTop = 0;
    zoomTo(1);
    Object.assign($("picture"), { src: pictureOf(key), alt: key, hidden: false });
    $("no-picture").hidden = true;
    const following = keys[keys.indexOf(key) + 1];
    if (following) new Image().src = pictureOf(following);
  }
  chooseOffer(0);
  showDraft(hasDraft ? null : one.count);
}

const pictureOf = (key) => `picture?${new URLSearchParams({ key, token })}`;
const isEdited = () => opened !== null && editor.value.trim() !== opened.caption;

function chooseOffer(step) {
  const offers = all(".offer");
  chosenOffer = Math.max(0, Math.min(chosenOffer + step, offers.length - 1));
  offers.forEach((offer, n) => offer.classList.toggle("chosen", n === chosenOffer));
  if (step) offers[chosenOffer]?.scrollIntoView({ block: "nearest" });
}

async function showDraft(count) {
  $("save").hidden = $("revert").hidden = !isEdited();
  editor.style.height = "auto";
  editor.style.height = `${editor.scrollHeight + 2}px`;
  const text = editor.value;
  count ??= await view("count", { text });
  if (text !== editor.value) return;
  Object.assign($("count"), { textContent: count.text, className: count.over ? "bad" : "dim" });
}

// After a clash with the file on disk, only Save itself puts the draft in its place.
async function saveDraft(isAsked = false) {
  if (isEdited() && !$("clash").hidden && !isAsked) throw new Error("Save or Revert your edit first.");
  if (isEdited()) await act("save", { key: opened.key, seen: opened.caption, caption: editor.value });
}

let termKeys = [];
async function showTerm() {
  const found = await view("term", { text: place.term });
  termKeys = found.keys;
  draw($("term-view"), found.html);
}

// ---- Going places

async function go(next, how = "pushState") {
  await saveDraft();
  const hash = `#${new URLSearchParams(Object.entries(next).filter(([, value]) => value))}`;
  if (hash !== location.hash) history[how](null, "", hash);
  const left = opened?.key;
  place = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  markPlace();
  if (document.activeElement !== $("query")) $("query").value = place.q ?? "";
  if (!place.key) opened = null;
  if (place.key) {
    if (!left) await list(false);
    await showOne();
  } else if (place.term) await showTerm();
  else await showGrid();
  const shown = place.key ? "one-view" : place.term ? "term-view" : "grid-view";
  for (const section of all("main > section")) section.hidden = section.id !== shown;
  if (place.key) await showDraft();
  if (left && shown === "grid-view") {
    await layOut(Math.max(cards.size, keys.indexOf(left) + 1));
    cards.get(left)?.focus();
  }
}

const addressed = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

async function step(by) {
  const key = keys[keys.indexOf(place.key) + by];
  if (key) return go({ ...place, key }, "replaceState");
  await saveDraft();
  toast(by > 0 ? "That was the last image." : "This is the first image.");
}

// ---- Find and replace

function openReword(how, old) {
  rewordForm.how.value = how;
  rewordForm.old.value = old;
  rewordForm.new.value = "";
  previewed = null;
  $("reword").showModal();
  return showPreview().then(() => (how === "drop" ? $("apply") : rewordForm[old ? "new" : "old"]).focus());
}

async function showPreview() {
  const rewording = { how: rewordForm.how.value, old: rewordForm.old.value, new: rewordForm.new.value };
  const adds = rewording.how.endsWith("pend");
  rewordForm.old.hidden = adds;
  rewordForm.new.hidden = rewording.how === "drop";
  if (JSON.stringify(rewording) === JSON.stringify(previewed?.rewording)) return;
  const isReady = (adds || rewording.old.trim()) && (rewordForm.new.hidden || rewording.new.trim());
  const found = isReady ? await view("preview", { rewording, keys: place.term ? termKeys : keys }) : { keys: [], html: "" };
  previewed = { keys: found.keys, version: found.version, rewording };
  $("preview").innerHTML = found.html;
  $("apply").disabled = !found.keys.length;
}

async function applyPreview() {
  const seen = previewed;
  await showPreview();
  if (previewed !== seen) return; // Enter came before the preview: show it first
  const boxes = all("#preview input");
  const ticked = previewed.keys.filter((_, n) => boxes[n]?.checked ?? true);
  $("reword").close();
  if (ticked.length) await act("reword", { ...previewed, keys: ticked });
}

// ---- Zoom

let zoom = 1;
function zoomTo(wanted, pointer) {
  const stage = $("stage");
  const frame = stage.getBoundingClientRect();
  const x = pointer ? pointer.clientX - frame.left : frame.width / 2;
  const y = pointer ? pointer.clientY - frame.top : frame.height / 2;
  const by = Math.max(1, Math.min(wanted, 16)) / zoom;
  const [left, top] = [(stage.scrollLeft + x) * by - x, (stage.scrollTop + y) * by - y];
  zoom *= by;
  stage.style.setProperty("--zoom", zoom);
  stage.classList.toggle("zoomed", zoom > 1.001);
  stage.scrollTo(left, top);
}
const toggleZoom = (pointer) => zoomTo(zoom > 1.001 ? 1 : 2.5, pointer);

let dragged = 0;
$("stage").onpointerdown = () => (dragged = 0);
$("stage").onpointermove = (event) => {
  if (event.buttons !== 1) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  $("stage").scrollBy(-event.movementX, -event.movementY);
};
$("stage").onclick = (event) => dragged < 5 && toggleZoom(event);
$("stage").onwheel = (event) => {
  event.preventDefault();
  zoomTo(zoom * Math.exp(-event.deltaY / 400), event);
};
$("picture").onerror = () => ([$("picture").hidden, $("no-picture").hidden] = [true, false]);

// ---- Buttons and fields

// What a click on each kind of element does.
async function press(target) {
  const { action, reword } = target.dataset;
  if (action) {
    const fields = JSON.parse(target.dataset.with ?? "{}");
    if (fields.keys === null) fields.keys = keys;
    if (action === "answer" && isEdited()) return saveDraft().then(() => toast("Your edit is saved. Look at the suggestions again."));
    await saveDraft();
    return act(action, fields);
  }
  if (reword) return openReword(reword, place.term);
  if (target.matches("a")) return go(addressed(target.hash));
  if (target.matches(".tile")) return go({ ...place, key: target.key });
  return buttons[target.id]?.();
}

const buttons = {
  back: () => go({ ...place, key: "" }),
  previous: () => step(-1),
  next: () => step(1),
  save: () => saveDraft(true),
  revert: () => {
    editor.value = opened.caption;
    return showOne();
  },
  cancel: () => $("reword").close(),
  "show-keys": () => $("keys").showModal(),
  "show-reword": () => openReword("replace", ""),
  finish: async () => {
    await saveDraft();
    await post("finish", {});
    isOver = true;
    document.body.replaceChildren($("finished").content);
  },
};

document.addEventListener("click", (event) => {
  isUntouched = false;
  const target = event.target.closest("a[href^='#'], button:not(.picture), .tile");
  if (!target || (target.form && target.type === "submit")) return;
  event.preventDefault();
  if (!target.matches(".tile") || getSelection().isCollapsed) inTurn(() => press(target));
});

function afterTyping(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => inTurn(work), 150);
  };
}

const applyQuery = () => go({ ...place, q: $("query").value }, "replaceState");
$("query").oninput = afterTyping(applyQuery);
$("group").onchange = ({ target: { value } }) => inTurn(() => go({ q: place.q, group: value }));
editor.oninput = () => showDraft().catch(() => {});
rewordForm.oninput = afterTyping(showPreview);
rewordForm.onsubmit = (event) => {
  event.preventDefault();
  inTurn(applyPreview);
};
$("decide").onsubmit = (event) => {
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(event.target));
  event.target.term.value = "";
  inTurn(() => act("decide", fields));
};
addEventListener("popstate", ({}, hash = location.hash) => inTurn(() => go(addressed(hash), "replaceState")));
addEventListener("focus", () => isOver || inTurn(() => act("reload")));
addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());
new IntersectionObserver(
  ([entry]) => entry.isIntersecting && cards.size < keys.length && inTurn(() => layOut(cards.size + PAGE)),
  { root: $("main"), rootMargin: "800px" },
).observe($("more"));

// ---- Keys

function moveFocus(items, key) {
  const at = items.findIndex((item) => item.contains(document.activeElement));
  const columns = $("side").contains(items[0]) ? 1 : items.filter((item) => item.offsetTop === items[0].offsetTop).length;
  const by = { ArrowLeft: -1, k: -1, ArrowRight: 1, j: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  items[at < 0 ? 0 : Math.max(0, Math.min(at + by, items.length - 1))]?.focus();
}

// The element that a key stands for: in the chosen suggestion or card, or else anywhere in view.
function elementFor(key) {
  const chosen = place.key ? document.querySelector(".offer.chosen") : focusedCard();
  return all("[data-key]").find((element) => {
    const owner = element.closest(".offer, .tile");
    return element.dataset.key.split(" ").includes(key) && element.offsetParent && (!owner || owner === chosen);
  });
}

async function onKey(key, isShifted) {
  const isArrow = key.startsWith("Arrow");
  const inSide = $("side").contains(document.activeElement);
  if (key === "s") return (document.querySelector("#summary [aria-current]") ?? $("summary").querySelector("a") ?? $("decide").term).focus();
  if (inSide && (key === "ArrowUp" || key === "ArrowDown")) return moveFocus(all("a, button, input", $("side")), key);
  if (place.key) {
    const pan = { ArrowLeft: [-120, 0], ArrowRight: [120, 0], ArrowUp: [0, -120], ArrowDown: [0, 120] }[key];
    if (isArrow && isShifted) return $("stage").scrollBy(...pan);
    if (key === "ArrowUp" || key === "ArrowDown") return chooseOffer(Math.sign(pan[1]));
    if (key === "z") return toggleZoom();
    if ("+=-".includes(key)) return zoomTo(key === "-" ? zoom / 1.5 : zoom * 1.5);
  } else if (isArrow || key === "j" || key === "k") {
    return moveFocus(all(place.term ? "#term-view .pictures a" : ".tile"), key);
  } else if (key === "Escape" && !place.term) return go({});
  const element = elementFor(key);
  if (element?.matches("button, a")) return element.disabled || press(element);
  element?.focus();
}

function onKeyInField(event) {
  const { target, key } = event;
  if (key === "Escape") {
    event.preventDefault();
    target.blur();
  } else if (key === "Enter" && target === editor && !event.shiftKey) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) inTurn(() => step(1));
    else inTurn(() => saveDraft(true).then(() => editor.blur()));
  } else if (/^Arrow(Up|Down)/.test(key) && target === $("decide").term) {
    onKey(key);
  } else if (key === "Enter" && target === $("query")) {
    inTurn(() => applyQuery().then(() => $("cards").firstChild?.focus()));
  }
}

// Letters that are typed while a field waits for its turn are text, and not keys.
let typedAhead = null;

document.addEventListener("keydown", (event) => {
  isUntouched = false;
  const { target } = event;
  if (isOver || event.isComposing || document.querySelector("dialog[open]")) return;
  if (target.matches("input, textarea, select")) return onKeyInField(event);
  if (typedAhead !== null && event.key.length === 1) {
    typedAhead += event.key;
    return event.preventDefault();
  }
  const isCommand = event.ctrlKey || event.metaKey;
  let { key } = event;
  if (/^[a-z]$/i.test(key)) key = event.shiftKey ? key.toUpperCase() : key.toLowerCase(); // Caps Lock
  if (isCommand && key === "z") key = "u";
  else if (isCommand || event.altKey) return;
  if (key === "Enter" && target.matches(".tile")) return target.click();
  if (!/^(\S|Arrow.*|Escape)$/.test(key)) return;
  event.preventDefault();
  if (key === "e" || key === "/") typedAhead = "";
  inTurn(() => onKey(key, event.shiftKey));
  if (typedAhead === null) return;
  inTurn(() => {
    if (typedAhead) document.execCommand("insertText", false, typedAhead);
    typedAhead = null;
  });
});

// ---- Start, and keep up with the judges

await inTurn(async () => {
  showStatus(await view("status", { since: -1 }));
  await go(addressed(location.hash), "replaceState");
});
while (!isOver) {
  await new Promise((resume) => setTimeout(resume, 700));
  if (document.hidden || queued || isOver) continue;
  try {
    const status = await view("status", { since: version });
    if (!queued && status.version >= version) await inTurn(() => update(status));
  } catch (error) {
    if (!isOver) toast(error.message, true);
  }
}
